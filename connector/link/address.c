#include "connector/link/address.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"

static void make_name(struct address *address)
{
	snprintf(address->name, sizeof(address->name),
		 strchr(address->host, ':') ? "[%s]:%s" : "%s:%s", address->host, address->port);
}

static bool parse_port(const char *text, unsigned long *port)
{
	*port = strtoul(text, NULL, 10);
	return *text && !text[strspn(text, "0123456789")] && *port <= UINT16_MAX;
}

bool address_parse(const char *text, struct address *address, struct error *error)
{
	bool bracketed = *text == '[';
	const char *host = text + bracketed;
	/* Two colons outside brackets make an IPv6 address without a port. */
	bool bare = strchr(text, ':') != strrchr(text, ':');
	size_t size = strcspn(host, bracketed ? "]" : bare ? "" : ":");
	bool closed = bracketed && host[size];
	const char *rest = host + size + closed;
	unsigned long port = DEFAULT_PORT;

	if (!size || size >= sizeof(address->host) || bracketed != closed ||
	    (*rest && *rest != ':'))
		return fail(error, "bad address \"%s\"; write HOST, HOST:PORT or [::1]:7447", text);
	if (*rest && !parse_port(rest + 1, &port))
		return fail(error, "bad address \"%s\": a port is a number up to 65535", text);
	snprintf(address->host, sizeof(address->host), "%.*s", (int)size, host);
	snprintf(address->port, sizeof(address->port), "%u", (u16)port);
	make_name(address);
	return true;
}

struct addrinfo *address_resolve(const struct address *address, struct error *error)
{
	struct addrinfo hints = { .ai_socktype = SOCK_STREAM, .ai_flags = AI_NUMERICSERV };
	struct addrinfo *list;
	int result = getaddrinfo(address->host, address->port, &hints, &list);

	if (!result)
		return list;
	fail(error, "cannot be resolved: %s",
	     result == EAI_SYSTEM ? strerror(errno) : gai_strerror(result));
	return NULL;
}

struct address address_of(const struct sockaddr_storage *socket, socklen_t size)
{
	struct address address = { 0 };

	getnameinfo((const struct sockaddr *)socket, size, address.host, sizeof(address.host),
		    address.port, sizeof(address.port), NI_NUMERICHOST | NI_NUMERICSERV);
	make_name(&address);
	return address;
}

static int bind_one(const struct addrinfo *at, struct address *bound, struct error *error)
{
	AUTO_CLOSE int fd = socket(at->ai_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_storage name;
	socklen_t size = sizeof(name);

	/* Followers outlive a restart, and their links still have the port. */
	if (fd < 0 || setsockopt(fd, SOL_SOCKET, SO_REUSEADDR, &(int){ 1 }, sizeof(int)) ||
	    bind(fd, at->ai_addr, at->ai_addrlen) || listen(fd, SOMAXCONN) ||
	    getsockname(fd, (struct sockaddr *)&name, &size)) {
		int cause = errno;

		fail(error, "%s", strerror(cause));
		return -cause;
	}
	*bound = address_of(&name, size);
	return take_fd(&fd);
}

int address_listen(struct address *address, struct error *error)
{
	struct addrinfo *list = address_resolve(address, error);
	int fd = -EADDRNOTAVAIL;

	for (const struct addrinfo *at = list; at && fd < 0; at = at->ai_next)
		fd = bind_one(at, address, error);
	if (list)
		freeaddrinfo(list);
	if (fd < 0)
		fail(error, "cannot listen on %s: %s", address->name, error->text);
	return fd;
}

#include "policy/back-ends.h"

#include <arpa/inet.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "policy/paths.h"

union address {
	u8 bytes[BACK_END_SIZE];
	sa_family_t family;
	struct sockaddr_in inet;
	struct sockaddr_in6 inet6;
	struct sockaddr_un local;
};

/* These return the address's size, or 0. */
static size_t parse_path(const char *text, union address *address, struct error *error)
{
	char path[PATH_MAX];

	if (!path_read(text, path, error))
		return 0;
	if (strlen(path) >= sizeof(address->local.sun_path))
		return fail(error,
			    "\"%.200s\" is too long for a socket's path; the most is %zu bytes",
			    text, sizeof(address->local.sun_path) - 1);
	address->family = AF_UNIX;
	memcpy(address->local.sun_path, path, strlen(path));
	return offsetof(struct sockaddr_un, sun_path) + strlen(path);
}

static u16 parse_port(const char *text)
{
	unsigned long port = strtoul(text, NULL, 10);

	return text[strspn(text, "0123456789")] || port > UINT16_MAX ? 0 : htons((u16)port);
}

static size_t parse_host_and_port(const char *text, union address *address, struct error *error)
{
	const char *colon = strrchr(text, ':');
	size_t length = colon ? (size_t)(colon - text) : 0;
	bool bracketed = length > 2 && text[0] == '[' && colon[-1] == ']';
	AUTO_FREE char *host = must(strndup(text + bracketed, length - 2UL * bracketed));
	u16 port = colon ? parse_port(colon + 1) : 0;

	if (port && bracketed && inet_pton(AF_INET6, host, &address->inet6.sin6_addr) == 1) {
		address->family = AF_INET6;
		address->inet6.sin6_port = port;
		return sizeof(address->inet6);
	}
	if (port && !bracketed && inet_pton(AF_INET, host, &address->inet.sin_addr) == 1) {
		address->family = AF_INET;
		address->inet.sin_port = port;
		return sizeof(address->inet);
	}
	return fail(error,
		    "\"%.80s\" is not an IP address with a port from 1 to 65535, or an absolute "
		    "path; host names are not looked up, so give one such as 127.0.0.1:9000, "
		    "[::1]:9000 or /run/php/fpm.sock",
		    text);
}

bool back_ends_add(struct back_ends *list, const char *text, struct error *error)
{
	union address address = { 0 };
	size_t size = text[0] == '/' ? parse_path(text, &address, error)
				     : parse_host_and_port(text, &address, error);

	if (!size)
		return false;
	for (u32 i = 0; i < list->count; i++)
		if (!memcmp(list->each[i].address, address.bytes, BACK_END_SIZE))
			return true;
	if (list->count == BACK_ENDS_MAX)
		return fail(error,
			    "no room for \"%.200s\": the list holds at most %d; leave out those "
			    "that are seldom used, which are then connected to in lockstep",
			    text, BACK_ENDS_MAX);
	memcpy(list->each[list->count].address, address.bytes, BACK_END_SIZE);
	list->each[list->count++].size = (u32)size;
	return true;
}

const char *back_end_text(const struct back_end *end, char text[BACK_END_TEXT_SIZE])
{
	union address address;
	char host[INET6_ADDRSTRLEN];

	memcpy(address.bytes, end->address, BACK_END_SIZE);
	if (address.family == AF_UNIX)
		snprintf(text, BACK_END_TEXT_SIZE, "%s", address.local.sun_path);
	else if (address.family == AF_INET)
		snprintf(text, BACK_END_TEXT_SIZE, "%s:%u",
			 inet_ntop(AF_INET, &address.inet.sin_addr, host, sizeof(host)),
			 ntohs(address.inet.sin_port));
	else
		snprintf(text, BACK_END_TEXT_SIZE, "[%s]:%u",
			 inet_ntop(AF_INET6, &address.inet6.sin6_addr, host, sizeof(host)),
			 ntohs(address.inet6.sin6_port));
	return text;
}

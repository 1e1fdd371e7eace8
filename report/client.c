#include "report/client.h"

#include <netdb.h>
#include <netinet/in.h>
#include <string.h>
#include <sys/un.h>

#include "base/cleanup.h"
#include "report/hex.h"
#include "report/log.h"

#define MAPPED_PREFIX "::ffff:"

union address {
	struct sockaddr any;
	struct sockaddr_in6 v6;
	struct sockaddr_un local;
	struct sockaddr_storage room;
};

static char *unix_name(const struct sockaddr_un *address, size_t size)
{
	int length = (int)size - (int)offsetof(struct sockaddr_un, sun_path);

	if (length <= 0)
		return must(strdup("(unnamed)"));
	if (address->sun_path[0])
		return text_format("%.*s", length, address->sun_path);
	return text_format("@%.*s", length - 1, address->sun_path + 1);
}

char *address_text(const void *bytes, size_t size)
{
	union address address = { 0 };
	char host[NI_MAXHOST], port[NI_MAXSERV];

	size = smaller(size, sizeof(address));
	memcpy(&address, bytes, size);
	if (address.any.sa_family == AF_UNIX)
		return unix_name(&address.local, size);
	if (getnameinfo(&address.any, (socklen_t)size, host, sizeof(host), port, sizeof(port),
			NI_NUMERICHOST | NI_NUMERICSERV) != 0)
		return NULL;
	if (address.any.sa_family != AF_INET6)
		return text_format("%s:%s", host, port);
	/* A firewall knows an IPv4 client of an IPv6 socket by its IPv4 address. */
	if (IN6_IS_ADDR_V4MAPPED(&address.v6.sin6_addr))
		return text_format("%s:%s", host + strlen(MAPPED_PREFIX), port);
	return text_format("[%s]:%s", host, port);
}

static bool is_unix(const u8 *address)
{
	return !memcmp(address, &(sa_family_t){ AF_UNIX }, sizeof(sa_family_t));
}

bool client_set(json_t *fields, const u8 *address, size_t size)
{
	AUTO_FREE char *text = size > sizeof(sa_family_t) ? address_text(address, size) : NULL;

	if (!text)
		return false;
	/* Such a client chooses its own name, which must not pass for an address. */
	AUTO_FREE char *whole = text_format("%s%s", is_unix(address) ? "unix:" : "", text);

	json_object_set_new(fields, "client", log_text(whole));
	return true;
}

void client_set_transport(json_t *fields, const u8 *address, bool is_datagram)
{
	const char *transport = is_datagram ? "udp" : "tcp";

	json_object_set_new(fields, "client_transport",
			    json_string(is_unix(address) ? "unix" : transport));
}

void client_set_input(json_t *fields, const u8 *bytes, size_t size)
{
	AUTO_FREE char *hex = hex_encode(bytes, size);

	json_object_set_new(fields, "hex", json_string(hex));
}

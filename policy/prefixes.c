#include "policy/prefixes.h"

#include <arpa/inet.h>
#include <string.h>

#include "base/cleanup.h"

#define IPV4_BITS 32
#define IPV4_AT 12

static const struct in6_addr ipv4_start = { .s6_addr = { [10] = 0xff, [11] = 0xff } };

bool prefix_parse(const char *text, struct prefix *prefix, struct error *error)
{
	AUTO_FREE char *address = must(strndup(text, strcspn(text, "/")));
	const char *length = strchr(text, '/');

	prefix->address = ipv4_start;
	bool ipv4 = inet_pton(AF_INET, address, prefix->address.s6_addr + IPV4_AT) == 1;
	unsigned long most = ipv4 ? IPV4_BITS : PREFIX_WHOLE;
	unsigned long bits = length ? strtoul(++length, NULL, 10) : most;

	if ((!ipv4 && inet_pton(AF_INET6, address, &prefix->address) != 1) || bits > most ||
	    (length && (!*length || length[strspn(length, "0123456789")])))
		return fail(error,
			    "\"%.80s\" is not an IP address or prefix; give one such as 192.0.2.7, "
			    "192.0.2.0/24 or 2001:db8::/32",
			    text);
	prefix->bits = (u32)(PREFIX_WHOLE - most + bits);
	return true;
}

const char *prefix_text(const struct prefix *prefix, char text[PREFIX_TEXT_SIZE])
{
	const u32 before_ipv4 = PREFIX_WHOLE - IPV4_BITS;
	bool ipv4 = IN6_IS_ADDR_V4MAPPED(&prefix->address) && prefix->bits >= before_ipv4;

	inet_ntop(ipv4 ? AF_INET : AF_INET6, prefix->address.s6_addr + (ipv4 ? IPV4_AT : 0), text,
		  INET6_ADDRSTRLEN);
	if (prefix->bits < PREFIX_WHOLE)
		sprintf(text + strlen(text), "/%u", prefix->bits - (ipv4 ? before_ipv4 : 0));
	return text;
}

bool prefix_holds(const struct prefix *prefix, const struct in6_addr *address)
{
	for (u32 bit = 0; bit < prefix->bits; bit++)
		if ((prefix->address.s6_addr[bit / 8] ^ address->s6_addr[bit / 8]) &
		    0x80 >> bit % 8)
			return false;
	return true;
}

bool prefix_is_loopback(const struct prefix *prefix)
{
	const struct in6_addr *address = &prefix->address;

	return IN6_IS_ADDR_LOOPBACK(address) ||
	       (IN6_IS_ADDR_V4MAPPED(address) && address->s6_addr[IPV4_AT] == IN_LOOPBACKNET);
}

bool prefix_of_socket(const struct sockaddr_storage *address, struct prefix *prefix)
{
	*prefix = (struct prefix){ ipv4_start, PREFIX_WHOLE };
	if (address->ss_family == AF_INET)
		memcpy(prefix->address.s6_addr + IPV4_AT,
		       &((const struct sockaddr_in *)address)->sin_addr, sizeof(struct in_addr));
	else if (address->ss_family == AF_INET6)
		prefix->address = ((const struct sockaddr_in6 *)address)->sin6_addr;
	return address->ss_family == AF_INET || address->ss_family == AF_INET6;
}

bool prefixes_add(struct prefixes *prefixes, const char *text, struct error *error)
{
	struct prefix prefix;

	if (!prefix_parse(text, &prefix, error))
		return false;
	if (prefixes->count == PREFIXES_MAX)
		return fail(error,
			    "no room for \"%.80s\": a list holds at most %d; use wider prefixes",
			    text, PREFIXES_MAX);
	prefixes->each[prefixes->count++] = prefix;
	return true;
}

bool prefixes_hold(const struct prefixes *prefixes, const struct in6_addr *address)
{
	for (u32 i = 0; i < prefixes->count; i++)
		if (prefix_holds(&prefixes->each[i], address))
			return true;
	return false;
}

/* IP addresses and prefixes, for failure.never-ban and for the bans themselves. */
#pragma once

#include <netinet/in.h>

#include "base/error.h"

#define PREFIXES_MAX 256
#define PREFIX_TEXT_SIZE (INET6_ADDRSTRLEN + 12)
#define PREFIX_WHOLE 128

/* IPv4 is held as ::ffff:a.b.c.d, which is also how an IPv6 socket shows it. */
struct prefix {
	struct in6_addr address;
	u32 bits;
};

struct prefixes {
	u32 count;
	struct prefix each[PREFIXES_MAX];
};

/* ADDRESS or ADDRESS/BITS. */
bool prefix_parse(const char *text, struct prefix *prefix, struct error *error);

/* Fills in the text, and returns it. */
const char *prefix_text(const struct prefix *prefix, char text[PREFIX_TEXT_SIZE]);

bool prefix_holds(const struct prefix *prefix, const struct in6_addr *address);

bool prefix_is_loopback(const struct prefix *prefix);

/* False if the address is of another family. */
bool prefix_of_socket(const struct sockaddr_storage *address, struct prefix *prefix);

bool prefixes_add(struct prefixes *prefixes, const char *text, struct error *error);
bool prefixes_hold(const struct prefixes *prefixes, const struct in6_addr *address);

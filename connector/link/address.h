/* Addresses as people write them: HOST, HOST:PORT or [::1]:7447. For connector/ and cli/. */
#pragma once

#include <netdb.h>

#include "base/error.h"

#define DEFAULT_PORT 7447

struct address {
	char host[256];
	char port[8];
	char name[272]; /* Both, as they are shown. */
};

bool address_parse(const char *text, struct address *address, struct error *error);

/* Returns a list for freeaddrinfo(), or NULL. The error does not name the address. */
struct addrinfo *address_resolve(const struct address *address, struct error *error);

/* The numeric address of a socket or its peer. */
struct address address_of(const struct sockaddr_storage *socket, socklen_t size);

/* Returns a non-blocking listening socket, or minus an errno. The address gets the bound port. */
int address_listen(struct address *address, struct error *error);

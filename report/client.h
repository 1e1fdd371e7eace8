/* Socket addresses as text, and the fields of an event that name a client. For monitor/. */
#pragma once

#include <jansson.h>

#include "base/types.h"

/* "ADDRESS:PORT", "[ADDRESS]:PORT" or a Unix socket's name, for the caller to free; or NULL. */
char *address_text(const void *address, size_t size);

/* Sets "client". False if the address names nobody. */
bool client_set(json_t *fields, const u8 *address, size_t size);

/* For an address that client_set() has taken. */
void client_set_transport(json_t *fields, const u8 *address, bool is_datagram);

void client_set_input(json_t *fields, const u8 *bytes, size_t size);

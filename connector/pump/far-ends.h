/* What each descriptor of the leader leads to, as far as its records tell. For the clerk. */
#pragma once

#include "base/count.h"

/* Processes and their children share these, so they do not change. */
struct far_end {
	struct count users;
	u8 role; /* As in a Sighting. */
	u16 name_size;
	u64 client;
	u8 name[];
};

/* One process's. */
struct far_ends {
	struct count users;
	u32 number, room;
	struct far_end **of;
};

/* The name is a socket address or a path. */
struct far_end *far_end_create(u8 role, const u8 *name, size_t size);

/* A number for the client at a socket address. One without an address is unlike any other. */
u64 client_number(const u8 *name, size_t size);

/* Empty for NULL. */
struct far_ends *far_ends_copy(const struct far_ends *original);
struct far_ends *far_ends_share(struct far_ends *table);
void far_ends_release(struct far_ends *table);

/* Takes the far end over. NULL forgets the descriptor. */
void far_ends_set(struct far_ends *table, u32 descriptor, struct far_end *far_end);

static inline const struct far_end *far_ends_get(const struct far_ends *table, u32 descriptor)
{
	return descriptor < table->room ? table->of[descriptor] : NULL;
}

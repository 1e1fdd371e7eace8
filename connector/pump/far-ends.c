#include "connector/pump/far-ends.h"

#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>

#include "base/error.h"
#include "engine/files.h"

#define FNV_BASIS 0xcbf29ce484222325UL
#define FNV_PRIME 0x100000001b3UL

u64 client_number(const u8 *name, size_t size)
{
	static u64 nameless;
	u64 hash = FNV_BASIS;

	if (size <= sizeof(sa_family_t))
		return ++nameless;
	while (size--)
		hash = (hash ^ *name++) * FNV_PRIME;
	return hash | 1UL << 63;
}

struct far_end *far_end_create(u8 role, const u8 *name, size_t size)
{
	struct far_end *far_end = must(malloc(sizeof(*far_end) + size));

	*far_end = (struct far_end){ { 1 }, role, (u16)size, client_number(name, size) };
	if (size)
		memcpy(far_end->name, name, size);
	return far_end;
}

static void release(struct far_end *far_end)
{
	if (far_end && !count_down(&far_end->users))
		free(far_end);
}

void far_ends_set(struct far_ends *table, u32 descriptor, struct far_end *far_end)
{
	if (descriptor >= table->room && far_end && descriptor < FILES_MAX) {
		u32 room = (u32)smaller(2 * descriptor + 1, FILES_MAX);

		table->of = must(reallocarray(table->of, room, sizeof(struct far_end *)));
		while (table->room < room)
			table->of[table->room++] = NULL;
	}
	if (descriptor < table->room) {
		release(table->of[descriptor]);
		table->of[descriptor] = far_end;
	} else {
		release(far_end);
	}
}

struct far_ends *far_ends_copy(const struct far_ends *original)
{
	static u32 made;
	struct far_ends *table = must(malloc(sizeof(*table)));

	*table = (struct far_ends){ .users = { 1 }, .number = ++made };
	for (u32 descriptor = 0; original && descriptor < original->room; descriptor++) {
		struct far_end *far_end = original->of[descriptor];

		if (far_end) {
			count_up(&far_end->users);
			far_ends_set(table, descriptor, far_end);
		}
	}
	return table;
}

struct far_ends *far_ends_share(struct far_ends *table)
{
	count_up(&table->users);
	return table;
}

void far_ends_release(struct far_ends *table)
{
	if (!table || count_down(&table->users))
		return;
	while (table->room)
		release(table->of[--table->room]);
	free(table->of);
	free(table);
}

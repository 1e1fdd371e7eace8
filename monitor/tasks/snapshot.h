/* What a stopped task's memory holds, to see later what its own code has changed. */
#pragma once

#include "monitor/tasks/maps.h"

/* Its mappings, but for the window's, in order. */
struct atlas {
	struct mapping *mappings;
	size_t count;
};

void atlas_read(struct atlas *atlas, const struct task *task);
void atlas_free(struct atlas *atlas);

/* The mapping that the address lies in, or just ends. May be NULL. */
const struct mapping *atlas_find(const struct atlas *atlas, u64 address);

/* The file mapped at that address with all its parts, and the zeroed data after them. */
struct range atlas_module(const struct atlas *atlas, u64 address);

/* Whether that half of the word is a part of an address, and so differs between variants. */
bool atlas_shows_address(const struct atlas *atlas, u64 word, unsigned half);
bool atlas_is_static(const struct atlas *atlas, u64 address); /* In a module, or its bss. */

#define STACK_BELOW 128 /* Bytes that a function may use without moving the pointer. */

/* Of more than this, the largest mappings are left out. */
#define SNAPSHOT_SIZE_MAX (256 * MIB)

struct snapshot {
	struct range *runs; /* Of pages that are in use. */
	size_t run_count;
	u8 *bytes;
};

/* 32 bits of memory. */
struct change {
	u64 address;
	bool is_address;
	u32 step;
};

void snapshot_take(struct snapshot *snapshot, const struct task *task, const struct atlas *atlas);
void snapshot_free(struct snapshot *snapshot);

/*
 * False if nothing has changed. Otherwise gives the change that looks most like a count. The stack
 * is no longer in use below "floor".
 */
bool snapshot_compare(const struct snapshot *snapshot, const struct task *task,
		      const struct atlas *atlas, u64 floor, struct change *best);

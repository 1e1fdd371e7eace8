/*
 * The queue of held output: writes that the leader has been told are done, and that its monitor
 * sends once the followers have produced them too. Each group has one, in its buffer, so the
 * monitor trusts none of it. engine/held.c fills it, and monitor/flow/release.c empties it.
 */
#pragma once

#include "proto/group.h"

#define HELD_WRITE_MAX (64 * KIB)
#define HELD_WRITES_MAX 1024
#define HELD_BYTES_MAX (HELD_SIZE - 64 * KIB)

/* What a follower vouches for, beside the bytes. */
struct held_terms {
	u32 task;
	s32 fd;
	u32 flags; /* For send(). */
	u32 size;
};

/* An empty write is never queued, so that stands for a shutdown of the sending side. */
static inline bool held_is_shutdown(const struct held_terms *terms)
{
	return !terms->size;
}

/* With its number, it names a socket that has only one descriptor. */
#define HELD_SOLE (1UL << 63)

struct held_write {
	struct held_terms terms;
	u64 position; /* Of its record in the stream. */
	u64 socket;   /* Any other has the kernel's cookie, whichever descriptor is used. */
	u64 offset;   /* Of its bytes. */
};

/* Writes are counted from the stream's start. Those from "sent" up to "queued" are pending. */
struct held_queue {
	CACHE_LINE u64 queued;
	u64 prompted; /* The followers have been asked to confirm this many at once. */
	u32 option[48], option_size; /* Where the kernel puts a socket option. */

	/* The monitor's. After moving it, it rings the cursors' bell as the connector does. */
	CACHE_LINE u64 sent;

	CACHE_LINE struct held_write writes[HELD_WRITES_MAX];
	u8 bytes[HELD_BYTES_MAX];
};

_Static_assert(sizeof(struct held_queue) <= HELD_SIZE, "its part of the buffer holds it");

static inline struct held_queue *held_queue_of(struct control *control)
{
	return (struct held_queue *)((u8 *)control + (WINDOW_QUEUE - WINDOW_CONTROL));
}

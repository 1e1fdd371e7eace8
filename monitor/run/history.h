/* A private copy of the connector's ledger, and the way back through it from a place in a stream.
 */
#pragma once

#include "connector/pump/ledger.h"

struct history {
	struct ledger *ledger; /* NULL if it could not be had. Then there are no items. */
	u64 first, end;	       /* The numbers of its items. */
	u64 first_byte;
};

/* It holds all that the stream had when this was called. The caller frees the ledger. */
struct history history_take(u32 stream);

static inline const struct ledger_item *history_item(const struct history *history, u64 number)
{
	return &history->ledger->items[number % LEDGER_ITEMS];
}

/* The item's name and then its input, for the caller to free. NULL if they are overwritten. */
u8 *history_bytes(const struct history *history, const struct ledger_item *item);

/* A task and its place in a stream. The task is SLOT_COUNT if it is not known. */
struct task_place {
	u32 stream, task;
	u64 position;
};

struct retrace {
	const struct history *history;
	struct task_place place;
	u64 number;
};

static inline struct retrace retrace_from(const struct history *history, struct task_place place)
{
	return (struct retrace){ history, place, history->end };
}

/*
 * The stream's next older item, of any task, or NULL. At the task's birth the place moves to its
 * parent, or to the image that it had before an exec.
 */
const struct ledger_item *retrace_next(struct retrace *retrace);

/*
 * The steps by which outputs go from the leader's memory into a record, or from a record into a
 * follower's memory. Each step does either. For result.c and result-socket.c.
 */
#pragma once

#include "engine/arguments.h"
#include "proto/guide.h"

struct guide {
	struct guide_part parts[GUIDE_PARTS_MAX];
	struct guide_end end;
};

struct transfer {
	struct call *call;
	struct writer *out;  /* The leader's. */
	struct reader *in;   /* A follower's. */
	struct guide *guide; /* The leader's, if the record gets one. */
	bool unfit;
};

/* One of a run of items, each of which gives its own size and has padding that is not written. */
struct item {
	u64 gap_start, gap_end, size;
};

/* Reads no more than "left" bytes. What it returns need not make sense. */
typedef struct item item_measure(const struct arg *arg, const u8 *item, u64 left);

/* Returns the leader's value. */
static inline s64 carry_number(struct transfer *t, s64 own)
{
	if (!t->out)
		return get_number(t->in);
	put_number(t->out, own);
	return own;
}

/* transfer.c */
void transfer_store(struct transfer *t, u64 to, const void *from, u64 size);

/* A buffer of which the kernel wrote only the start. Only the leader's "written" counts. */
void carry_start(struct transfer *t, u64 at, u64 size, u64 written);
void carry_bytes(struct transfer *t, u64 at, u64 size);

/* A socket's address, of which only the start fits if there is too little room. */
void carry_name(struct transfer *t, u64 at, u64 size, u64 room);

/* Tells the guide, if there is one, that another message begins. */
void guide_next_message(struct transfer *t);

/* What was read or received, unless the kernel discarded it. */
void carry_data(struct transfer *t, u64 at, u64 size);
void carry_vectors(struct transfer *t, u64 vectors, u64 count, u64 size);
void carry_items(struct transfer *t, const struct arg *arg, u64 at, u64 size,
		 item_measure *measure);

/* An integer in the variant that the kernel has updated. Returns the leader's value. */
u64 carry_integer(struct transfer *t, u64 at, size_t width);

/* result-socket.c */
void carry_message(struct transfer *t, const struct arg *arg, u64 index, u64 size);
void carry_messages(struct transfer *t, const struct arg *arg);

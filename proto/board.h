/*
 * The run's own channels: the pipes and socket pairs that it has made, and its mirrored files.
 * docs/channels.md tells how each variant comes to receive its own bytes through them.
 *
 * Each direction of a channel is a "duct". The board holds the state of every duct, and all the
 * processes of one variant share it. They can write it, so it decides only where in a duct a call's
 * bytes lie, never whether a descriptor is a channel.
 */
#pragma once

#include "base/types.h"

/* Channel N has the ducts 2N and 2N + 1, of which only a socket pair uses both. N is never 0. */
#define DUCTS_MAX (1U << 15)

enum duct_kind {
	DUCT_STREAM,   /* Positions count bytes. */
	DUCT_MESSAGES, /* They count datagrams. */
	DUCT_FILE,     /* They are offsets, and reading consumes nothing. */
};

/*
 * In each record of a read or a write of a duct. Every offer or entry of a write draws a ticket,
 * and a follower checks those of one duct in that order, whichever processes made them.
 */
struct place {
	u64 born;   /* The ticket drawn when the channel was made, since ducts are reused. */
	u64 after;  /* The last write that had begun: before this write, or by this read's end. */
	u64 ticket; /* A write's own, or 0 if the kernel will not be given it. */
	u64 position;
	u64 kind;
};

/* The kernel does not say where a call's bytes lay, so calls on one side are made one at a time. */
struct duct_side {
	u32 lock; /* Odd while it is held. It only grows, so that it tells one holder from the next.
		   */
	bool is_starved;
	u64 position;
};

struct leaders_duct {
	struct duct_side writing, reading;
	u64 born, drawn, begun; /* Tickets. */
	u8 kind;
	bool has_departed;
};

struct followers_duct {
	u64 checked;	   /* The last ticket whose write this variant has made too. */
	u64 born;	   /* Of the latest channel in which a write has differed. */
	u64 differs_until; /* Its monitor must carry the calls below this position. */
	u32 bell, sleepers;
};

union duct {
	struct leaders_duct leaders;
	struct followers_duct followers;
};

#define BOARD_SIZE (DUCTS_MAX * sizeof(union duct))

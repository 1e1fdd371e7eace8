/* The connector's own, true account of each stream, and its view of the stream's buffer. */
#pragma once

#include <sys/queue.h>

#include "connector/pump/clerk.h"
#include "connector/pump/shared.h"
#include "connector/pump/spool.h"
#include "connector/link/frame.h"
#include "proto/buffer.h"

/* The longest gap between the batches of a stream that is in use. */
#define STEADY_BATCH_MS 4

/* One stream on one link. */
struct lane {
	bool open;   /* The leader has heard the follower open it, and not close it. */
	bool queued; /* It waits for its turn on the link. */
	u64 sent;
	struct positions acknowledged;
	u64 voucher; /* The follower's, as it was then or later. */

	/* For a follower that is behind. */
	bool closed; /* By the follower. */
	bool owed;   /* The leader has closed the stream, and all that is unsent is in the spool. */
	u64 granted, goal;
};

struct stream {
	u32 id;
	bool open; /* By this side's monitor. */
	bool tampered;
	struct cursors *cursors;
	u8 *ring;
	const u8 *kept;
	struct clerk *clerk; /* The leader's. */
	u64 mark;	     /* The tap's. */
	struct positions head, tail;
	u64 poll_us; /* When it is next polled, or 0: see polls.h. */
	LIST_ENTRY(stream) by_poll;
	unsigned quiet;	   /* Polls in a row that found nothing new. */
	unsigned steady;   /* And those that found a little. */
	unsigned arrivals; /* Frames since a follower last acknowledged. */
	u32 knocks;	   /* As they were last answered. */
	ev_tstamp knocked_at;
	struct lane lanes[FOLLOWERS_MAX];
	struct tape tape; /* It reaches up to the tail, unless it is empty. */
	u64 reads_mark;
	struct local_read last_read;
	LIST_ENTRY(stream) entry;
};

static inline bool stream_moves(const struct stream *stream)
{
	return stream->open && !stream->tampered;
}

struct stream *stream_find(u32 id);

/* Gives the first for NULL. */
struct stream *stream_next(const struct stream *stream);

/* Finds the stream or makes it, not yet open. */
struct stream *stream_get(u32 id);

bool stream_map(struct stream *stream, int buffer);
void stream_close(struct stream *stream);

/* Frees the stream, unless it is open somewhere or waits on a link. */
void stream_release(struct stream *stream);

/* Takes that peer's lane out of every stream. */
void streams_forget_peer(unsigned peer);

/* Wakes whoever waits for a cursor that has just moved, and returns whether it did. */
bool stream_ring_bell(struct stream *stream);

/* Stops the stream for good, and tells the monitor. */
void stream_tampered(struct stream *stream);

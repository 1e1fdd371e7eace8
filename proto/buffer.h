/*
 * The communication buffer: one sealed memfd for each group, shared by its variants, their monitor
 * and the connector. A variant can write all of it, so the others trust none of it.
 *
 * The ring holds the stream. Positions count bytes from the stream's start and never wrap. The
 * kept ring holds the bytes behind digests on the leader, and is scratch space on a follower.
 */
#pragma once

#include "base/types.h"
#include "proto/window.h"

/* Offsets in the memfd. Each ring is mapped twice in a row, so that no access has to wrap. */
#define BUFFER_KEPT 0UL
#define BUFFER_CONTROL (BUFFER_KEPT + KEPT_SIZE)
#define BUFFER_RING (BUFFER_CONTROL + (WINDOW_RING - WINDOW_CONTROL))
#define BUFFER_SIZE (BUFFER_RING + RING_SIZE)

#define CACHE_LINE __attribute__((aligned(64)))

/* Who sleeps until a cursor moves. */
enum waiter {
	WAITER_NONE,
	WAITER_TASK,
	WAITER_MONITOR,
};

/* At BUFFER_CONTROL. It is all that the connector knows of a group, beside the ring. */
struct cursors {
	/* Written by the producer: the leader's variant, or a follower's connector. */
	CACHE_LINE u64 head;
	u64 kept_head;
	u64 held_end; /* The leader's: just past the start of the last queued write's record. */

	/*
	 * Written by the consumer: a follower's variant, or the leader's connector, which copies
	 * in the least that any follower has acknowledged.
	 */
	CACHE_LINE u64 tail;
	u64 kept_tail;
	u64 voucher; /* A follower's, stored before the tail: see engine/voucher.h. */

	/*
	 * The variant's side sets "waiting", fences, looks once more and sleeps on the futex
	 * "bell". The connector moves its cursor and, if it swaps a waiter out of "waiting", adds
	 * to "bell" and wakes it. A monitor that waits in the task's place is sent a frame instead.
	 */
	CACHE_LINE u32 bell;
	u32 waiting;

	/*
	 * The leader's connector sets "idle", fences and looks at "head" once more before it stops
	 * polling. A producer that swaps a 1 out of it flushes the stream.
	 */
	u32 idle;

	/*
	 * To flush the stream, the variant's side adds to "knocks". Then it wakes that futex if the
	 * connector "listens" there, and otherwise has the monitor call connector_flush().
	 */
	u32 knocks, listens;
};

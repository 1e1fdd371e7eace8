/* A policy compiled to a flat table. It lies read-only in the window, for both monitors. */
#pragma once

#include "proto/back-ends.h"
#include "proto/table.h"
#include "proto/window.h"

enum route {
	ROUTE_LOCKSTEP,
	ROUTE_FAST,	      /* Compared asynchronously. */
	ROUTE_FAST_NONSOCKET, /* In lockstep if argument 0 is a socket. */
	ROUTE_PRIVATE,
	ROUTE_REFUSED, /* By the table. */
	ROUTE_DENIED,  /* By the policy. */
};

enum mispredict {
	MISPREDICT_CORRECT,
	MISPREDICT_RETRY,
	MISPREDICT_STOP,
};

#define TREES_SIZE (64 * KIB)

/* Absolute, normal paths without a final slash, each ended by a NUL. An empty one ends the list. */
struct trees {
	char paths[TREES_SIZE];
};

struct plan {
	struct {
		u64 flags, mode, resolve, padding;
	} open_how[OPEN_HOW_COUNT];
	bool wide_vectors; /* This processor can run the faster digest. */
	u64 secret;	   /* Keys the digests. */
	u64 voucher_key;   /* Only a follower has it: see engine/voucher.h. */
	bool follower;
	bool relaxed;
	bool has_unchecked, has_mirror;
	bool opens_anywhere; /* Any open for reading takes the fast route, not only a local one. */
	u64 pipe_device;     /* With that, the device of every pipe without a name. */
	bool held;
	bool guards_children; /* See monitor/calls/outward.h. */
	bool can_queue; /* Output is held, and ipmon may make the calls that queueing it takes. */
	u32 unsent_max; /* The leader's net.ipv4.tcp_notsent_lowat. */
	bool predicts;
	u8 on_mispredict;
	u32 timeout_ms;
	bool any_builds, mixed_isas;
	u32 granule; /* The hosts' largest page if their ISAs or pages differ, else 0. */
	u8 route[ROW_COUNT];
	struct back_ends back_ends;
	struct trees local;
};

_Static_assert(offsetof(struct plan, wide_vectors) == PLAN_WIDE_VECTORS, "assembly reads it there");

/* Whether ipmon may carry the row's calls. It still hands some over, by their arguments. */
static inline bool plan_is_in_process(const struct plan *plan, unsigned row)
{
	return (plan->route[row] == ROUTE_FAST || plan->route[row] == ROUTE_FAST_NONSOCKET) &&
	       rows[row].hook < HOOK_FIRST_MONITOR;
}

/* Where a variant has that part of the plan. */
static inline u64 plan_address(const struct plan *plan, u64 window, const void *part)
{
	return window + WINDOW_PLAN + (u64)((const u8 *)part - (const u8 *)plan);
}

/* Whether the row's calls are output that is held. The leader's ipmon never makes those itself. */
static inline bool plan_holds(const struct plan *plan, unsigned row)
{
	return plan->held &&
	       (rows[row].flags & (ROW_CHANGES | ROW_COPIES) || rows[row].hook == HOOK_SEND);
}

/* Whether an absolute path without ".." lies in one of the trees, by whole components. */
bool trees_hold(const struct trees *trees, const char *path);

/*
 * What the tasks of one group share with their monitor, beside the rings: the turn, and a slot of
 * state for each task. It lies in the buffer, so the monitor bases no verdict on it.
 */
#pragma once

#include "proto/buffer.h"
#include "proto/table.h"
#include "proto/touch.h"

#define HISTORY_LENGTH 8

struct past_call {
	u64 row;
	s64 first_argument, result;
};

/* At WINDOW_CONTROL. Only the holder of the turn writes the counters and what follows them. */
struct control {
	struct cursors cursors;

	/* The end of the holder's slot, where its ipmon stack starts; 0 if there is none. */
	CACHE_LINE u64 turn;
	u32 tasks, slots_used;
	u32 watched;	/* The monitor knows that tasks wait for the turn. */
	bool unguarded; /* See monitor/calls/outward.h. */
	u64 awaited;	/* A follower's: the leader waits to hear that it has got this far. */
	u32 file_epoch; /* The leader's. It changes when descriptors must be looked at again. */
	bool nothing_exposed; /* The leader's: no file has been mapped shared and writable. */
	bool keeper_answers;  /* The leader's. See monitor/calls/handover.h. */
	u64 wanting[SLOT_COUNT / 64];

	CACHE_LINE u64 in_process, stalls, confirmations, mispredictions, retries;
	u64 history_count;
	struct past_call history[HISTORY_LENGTH];
	u64 sites[ROW_COUNT]; /* Where the leader last made each call. Records hold no address. */

	/* Under --observe, the leader's ipmon hands over samples. See monitor/run/observe.c. */
	bool observed;
	struct {
		u8 made, allowed; /* In process, since the monitor last carried that call. */
	} sampling[ROW_COUNT];

	CACHE_LINE struct touch touch;
};

/*
 * The leader's task that is alone in its group keeps the turn through a call that blocks, but adds
 * this to it meanwhile. The monitor may then hand the turn to a process that joins the group.
 */
#define TURN_LENT 1

struct slot {
	u32 bell;	      /* A futex, rung when the turn is given to this task. */
	bool signal_deferred; /* The monitor has put off a signal until its next call. */
	bool in_call;	      /* It is inside ipmon. */
	bool borrowed;	      /* It runs in its parent's memory, so the file map is not its own. */
	bool filtered; /* It has a seccomp filter of its own, which only the monitor can apply. */
	bool segv_blocked; /* The kernel forgets this at each fault that the monitor hides. */
	bool finished;	   /* ipmon has recorded the call that it hands over, with this result. */
	u8 quick_calls;	   /* Made since it last passed the turn. */
	bool unrecorded;   /* The leader has begun a call, and has not yet recorded its result. */
	bool recalled;	   /* ipmon must hand its next call over: see monitor/flow/preempt.c. */
	bool awaits_turn;  /* It will look at the turn again before it acts on having it. */
	bool guarded;	   /* Its shared memory is, so the control page's "touch" is its own. */
	bool awaits_data;  /* A follower's: it waits for a writer. See proto/board.h. */
	u32 duct_side;	   /* The side of a duct that the leader has locked, or is locking. */
	u64 filled;	   /* Where that call reads to, if it is a plain read. */
	s64 result;
	u64 stage[4];
	u8 entry[SLOT_SIZE / 2 + 512]; /* And after it, scratch space for a blocked read. */
				       /* ipmon's stack takes the rest. */
};

_Static_assert(offsetof(struct control, turn) == CONTROL_TURN, "ipmon's entry reads it there");
_Static_assert(sizeof(struct control) <= CONTROL_SIZE, "the control pages hold it");

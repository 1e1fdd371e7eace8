/*
 * What the processes of a crew share with their monitor: see monitor/mapped/crew.h. A *touch* is
 * one instruction's use of guarded memory, one string function's or one clock read's. The leader
 * numbers a crew's touches, and puts each number in the stream of the process that made it. A
 * variant can write all that is here, so the monitor bases no verdict on it.
 */
#pragma once

#include "proto/buffer.h"

/* Parts of the window that only the processes of a crew have. */
#define WINDOW_ORDER 0x60000000
#define ORDER_SIZE 0x10000
#define WINDOW_DETOURS 0x60100000
#define DETOURS_SIZE 0x100000
#define WINDOW_ALIASES 0x70000000
#define ALIASES_SIZE 0x80000000UL

#define GUARDED_MAX 64
#define ORDER_BELLS 1024

/* Added to the order's holder while somebody sleeps on it. */
#define ORDER_WANTED 0x80000000U

/* At WINDOW_ORDER, shared by the whole crew. */
struct order {
	u64 next;   /* The number of the next touch. */
	u32 holder; /* The leader's, and a futex: the mark of the process that touches now, or 0. */
	bool closed; /* The leader's: nobody may take another number. */

	/* A follower's futexes. Whoever waits for a number sets that number's to 1. */
	CACHE_LINE u32 bells[ORDER_BELLS];
};

/* A shared mapping that the program cannot reach, and how far from it its alias lies. */
struct guarded {
	u64 start, end, shift;
};

/* Why a detour enters ipmon. */
enum touch_step {
	TOUCH_BEGIN,
	TOUCH_BEGIN_FUNCTION, /* The touch lasts until the function returns. */
	TOUCH_END,
	TOUCH_RETURN,
};

/* A signal waits for a call, which a loop of touches may never make. So it is reviewed sooner. */
#define COST_WITH_SIGNAL 8

/* Why ipmon has left a touch to fault. */
enum touch_refusal {
	REFUSAL_NONE,
	REFUSAL_REVIEW, /* The leader's budget is spent, or its task is recalled. */
	REFUSAL_ORDER,	/* The leader's order is closed, or a follower's record is no touch. */
};

/* A string instruction has two. */
#define TOUCH_POINTERS 2

/* In the control page of a process whose memory is guarded, which is alone in its group. */
struct touch {
	/* The detours' own. */
	u64 low, high; /* All guarded memory lies in between. */
	u64 stack, accumulator, scratch, target;
	u64 pointers[TOUCH_POINTERS];
	u8 step;
	bool done; /* The memory has been used since the order was taken. */

	u8 refusal;
	bool holds, spans_call;
	bool unordered; /* A follower's next touch is one that the leader did not make. */
	u32 mark;	/* Its tid. */
	s32 budget;	/* Touches left until the leader's monitor looks at how dense they are. */
	u64 number, record_end;
	u64 shifts[TOUCH_POINTERS];
	u64 return_slot, return_address; /* Of the function whose return will end the touch. */

	u32 count;
	struct guarded guarded[GUARDED_MAX];
};

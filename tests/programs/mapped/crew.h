/* What the cases on processes that share anonymous memory have in common. */
#pragma once

#include "tests/programs/mapped/mapped.h"

/* Only on x86-64 do they ever run at once, and there not under the kernel arbiter. */
#ifdef __x86_64__
#define STAY_PARALLEL .counters = ".sharing and .sharing.why_turns == null or .arbiter == \"kmod\""
#define FALL_BACK(why) \
	.counters = ".arbiter == \"kmod\" or (.sharing.why_turns // \"\" | test(\"" why "\"))"
#else
#define STAY_PARALLEL .counters = ".sharing.why_turns != null"
#define FALL_BACK(why) STAY_PARALLEL
#endif

#define WORKERS 3

/* Runs the function in WORKERS children and in their parent. Each has its own "worker". */
void run_crew(void (*work)(void));
extern int worker;

/* Takes about that many microseconds, with no call and no use of shared memory. */
void compute(long microseconds);

/* What the arbiter allows from each place, as libseccomp rules. For policy/filter.c. */
#pragma once

#include <seccomp.h>

#include "proto/plan.h"

/*
 * A verdict that stands for a test of the range in arguments 0 and 1, and that the caller replaces
 * with one. libseccomp 2.5 cannot be given that test: when it orders one 64-bit argument and then
 * compares another, it can leave the second comparison out.
 */
#define ALLOW_OUTSIDE_WINDOW SCMP_ACT_TRACE(1)

struct rules {
	scmp_filter_ctx context;
	const struct plan *plan;
	u64 window;
	int status; /* The first failure, as a negative errno. */
};

/* From any address: private calls that cannot touch the window. */
void rules_anywhere(struct rules *rules);

/* From the gate: those, and the calls that ipmon carries. */
void rules_gate(struct rules *rules);

/* From the second gate: ipmon's own waits and wakes. */
void rules_wait(struct rules *rules);

/*
 * Whether the connector stays awake for an answer. Waking a sleeping core costs about as much as
 * all the rest of a round trip on a fast link, so in a run of lockstep calls it polls briefly. It
 * never does so when calls are far apart, and seldom when answers come late or its core is wanted.
 * All times are in microseconds.
 */
#pragma once

#include "base/types.h"

#define VIGIL_US 250
#define VIGIL_APART_US 2000 /* Orders that are further apart get none. */

struct vigil {
	u64 ordered, looked; /* When the monitor last gave orders, and the loop last turned. */
	u64 end;	     /* 0 unless it is being kept. */
	u64 not_before;
	unsigned skips, skips_left;
};

/* The monitor has given orders, which a peer may answer. */
void vigil_begin(struct vigil *vigil, u64 now);

/* At each turn of the loop. False if it may sleep. */
bool vigil_goes_on(struct vigil *vigil, u64 now);

/* Bytes have come, and whoever they are for needs the core. */
void vigil_answered(struct vigil *vigil, u64 now);

/*
 * At level process, a process that changes directory all the time does so without lockstep. Each
 * variant notes here where it has gone, and at each lockstep call the
 * monitors agree on it and make sure of the kernel's own: see monitor/calls/directory.c.
 */
#pragma once

#include "base/types.h"

#define DIRECTORY_PATH_SIZE 4096

struct call;

/* At WINDOW_DIRECTORY. */
struct whereabouts {
	u64 moves;   /* Successful calls of chdir since the last exec. */
	bool is_hot; /* Set by the leader's monitor: the next may skip lockstep. */
	char path[DIRECTORY_PATH_SIZE]; /* Of the last one. */
};

/* The entry must be encoded. */
bool directory_move_is_fast(struct call *call);

/* Every variant's, after a chdir that succeeded. */
void directory_moved(struct call *call);

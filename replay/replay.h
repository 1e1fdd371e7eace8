/*
 * dmvx replay. An ordinary follower's monitor runs the program, and its leader is a player that
 * reads the recording. For cli/.
 */
#pragma once

#include "base/types.h"

#define ANY_VARIANT (-1)

/* Strings are NULL where an option was not given. */
struct replay_request {
	const char *path;
	int variant;
	const char *until; /* The id of a report, or its start. */
	const char *follower_exec;
	int pid; /* The leader's id of the process to debug, or 0. */
	/* Starts gdb on that Unix socket, and returns its pid or -1. NULL replays without it. */
	int (*start_debugger)(const char *socket);
};

/* Says what came of it on standard error, and returns the exit status. */
int replay_run(const struct replay_request *request);

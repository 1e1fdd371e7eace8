/*
 * Lets stock gdb control one process of a replay. A task has only one tracer, so this runs in the
 * follower's monitor and speaks gdb's remote protocol. While gdb has control, the monitor's loop
 * stands still, and with it every task. For replay/.
 */
#pragma once

#include "monitor/tasks/failure.h"
#include "replay/board.h"

struct debug_target {
	const char *socket; /* The path to listen at. */
	bool at_pause;	    /* Whichever process the player pauses first. Else the next two say. */
	pid_t pid;	    /* As the leader had it. 0 is the first program. */
	u32 stream;	    /* Not before it has this one, unless that is 0. */
};

void debugger_prepare(const struct debug_target *target, struct board *board);

/* As in struct replayer. */
enum stop debugger_resume(struct task *task, int signal);
void debugger_diverged(const struct failure *failure);

/* Every TICK_MS, once the board is up to date. */
void debugger_tick(void);

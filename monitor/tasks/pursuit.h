/* Runs a task in its own code under a trap, for a limited time and until its next recorded call. */
#pragma once

#include <ev.h>

#include "monitor/tasks/watch.h"
#include "monitor/trace/trap.h"

struct pursuit {
	struct task *task;
	struct trap trap;
	bool is_over; /* The task has made a call that is recorded, or has died. */

	/* Carries the call or the fault at which the task has stopped. */
	void (*carry)(struct task *task, enum stop stop);
};

enum chase {
	CHASE_SPRUNG,
	CHASE_TIME_UP,
	CHASE_OVER,
	CHASE_NO_TRAP,
};

/* Between these the task's group knows of the pursuit, and ipmon hands every call over. */
void pursuit_begin(struct pursuit *pursuit);
void pursuit_end(struct pursuit *pursuit);

u64 pursuit_clock(const struct pursuit *pursuit);
enum chase pursuit_run(struct pursuit *pursuit, u64 time);
enum chase pursuit_run_free(struct pursuit *pursuit, u64 time); /* The trap stays as it is. */

/* Runs free for that time, and then to the trap's next visit, if that comes within "patience". */
bool pursuit_hop(struct pursuit *pursuit, u64 time, u64 patience);

/* The new trap has no terms, and springs at the first visit. */
void pursuit_move_trap(struct pursuit *pursuit, enum trap_kind kind, u64 address);

/* Runs to the next visit to the trap, whatever its terms hold there. False if none comes. */
bool pursuit_next_visit(struct pursuit *pursuit, u64 patience);

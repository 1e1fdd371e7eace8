/*
 * The resource limits on which dmvx itself draws inside a process: address space, data and open
 * files. The kernel's soft limit is the program's plus the window's share, so it binds the program
 * as it would natively. The kernel's hard limit is never lowered, so that the monitor can lift the
 * soft one for a moment. The monitor enforces the program's own hard limit.
 */
#pragma once

#include <sys/resource.h>

#include "base/types.h"

struct process;
struct task;

#define KEPT_LIMITS 3

struct kept_limit {
	bool is_kept;
	struct rlimit shown;
	u64 kernels_soft; /* If the kernel has another, somebody outside the run has set the limit.
			   */
};

bool limit_is_kept(int resource);

/* What the program must see, given what the kernel has. */
struct rlimit limit_shown(const struct process *process, int resource, struct rlimit kernels);

/* The task does what prlimit would, for a kept limit of a process of the run. 0 or an error. */
s64 limit_change(struct task *task, struct process *target, int resource,
		 const struct rlimit *wanted, struct rlimit *before);

/* Gives a follower's process the leader's soft limit, as far as its own hard limit allows. */
void limit_follow(const struct process *process, int resource, u64 soft);

/* Adds the window's share to the limits that the run's first process inherited. */
void limits_adopt(struct process *process);

/* For dmvx's own calls in the task. If it returns true, limit_restore() must follow. */
bool limit_lift(struct task *task, int resource, struct rlimit *before);
void limit_restore(struct task *task, int resource, const struct rlimit *before);

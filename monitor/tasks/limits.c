#include "monitor/tasks/limits.h"

#include <errno.h>
#include <sys/syscall.h>

#include "monitor/tasks/internal.h"
#include "proto/buffer.h"

/* All that window.c maps. */
#define WINDOW_MAPPED \
	(WINDOW_IMAGE_SIZE + WINDOW_PRIVATE_SIZE + KEPT_SIZE + BUFFER_SIZE + RING_SIZE + FETCH_SIZE)

/* A socket pair, and what is passed through it. */
#define DESCRIPTORS_NEEDED (PASSED_MAX + 2)

static const struct share {
	int resource;
	u64 size;
} shares[KEPT_LIMITS] = {
	{ RLIMIT_AS, WINDOW_MAPPED },
	{ RLIMIT_DATA, WINDOW_PRIVATE_SIZE },
	{ RLIMIT_NOFILE, 0 },
};

static int index_of(int resource)
{
	for (int i = 0; i < KEPT_LIMITS; i++)
		if (shares[i].resource == resource)
			return i;
	return -1;
}

bool limit_is_kept(int resource)
{
	return index_of(resource) >= 0;
}

static u64 plus(u64 limit, u64 more)
{
	return limit > RLIM_INFINITY - more ? RLIM_INFINITY : limit + more;
}

static u64 with_share(int resource, u64 limit)
{
	return plus(limit, limit_is_kept(resource) ? shares[index_of(resource)].size : 0);
}

struct rlimit limit_shown(const struct process *process, int resource, struct rlimit kernels)
{
	const struct kept_limit *kept =
		limit_is_kept(resource) ? &process->limits[index_of(resource)] : NULL;

	return kept && kept->is_kept && kept->kernels_soft == kernels.rlim_cur ? kept->shown
									       : kernels;
}

/* The task makes the call, so its own credentials decide. */
static s64 task_prlimit(struct task *task, pid_t pid, int resource, const struct rlimit *wanted,
			struct rlimit *before)
{
	u64 at = tasks.setup.window + WINDOW_PARCEL;

	if (wanted)
		task_write(task, at, wanted, sizeof(*wanted));
	s64 result = TASK_CALL(task, SYS_prlimit64, (u64)pid, (u64)resource, wanted ? at : 0, at);

	return result || !before || task_read(task, before, at, sizeof(*before)) ? result : -EFAULT;
}

/* Only the kernel knows if the task may raise a hard limit, so it lowers one and tries. */
static s64 try_raising(struct task *task, pid_t pid, int resource, struct rlimit kernels)
{
	struct rlimit lower = { smaller(kernels.rlim_cur, kernels.rlim_max - 1),
				kernels.rlim_max - 1 };

	return task_prlimit(task, pid, resource, &lower, NULL)
		       ?: task_prlimit(task, pid, resource, &kernels, NULL);
}

s64 limit_change(struct task *task, struct process *target, int resource,
		 const struct rlimit *wanted, struct rlimit *before)
{
	pid_t pid = target == task->process ? 0 : target->pid;
	struct rlimit kernels;
	s64 result = task_prlimit(task, pid, resource, NULL, &kernels);

	if (result)
		return result;
	*before = limit_shown(target, resource, kernels);
	if (!wanted)
		return 0;
	if (wanted->rlim_cur > wanted->rlim_max)
		return -EINVAL;
	u64 hard = with_share(resource, wanted->rlim_max);

	if (wanted->rlim_max > before->rlim_max && hard > kernels.rlim_max)
		kernels.rlim_max = hard;
	else if (wanted->rlim_max > before->rlim_max)
		result = try_raising(task, pid, resource, kernels);
	kernels.rlim_cur = smaller(with_share(resource, wanted->rlim_cur), kernels.rlim_max);
	result = result ?: task_prlimit(task, pid, resource, &kernels, NULL);
	if (!result)
		target->limits[index_of(resource)] =
			(struct kept_limit){ true, *wanted, kernels.rlim_cur };
	return result;
}

static bool own_prlimit(pid_t pid, int resource, const struct rlimit *wanted, struct rlimit *before)
{
	return !prlimit(pid, (enum __rlimit_resource)resource, wanted, before);
}

void limit_follow(const struct process *process, int resource, u64 soft)
{
	struct rlimit kernels;

	if (!own_prlimit(process->pid, resource, NULL, &kernels))
		return;
	kernels.rlim_cur = smaller(with_share(resource, soft), kernels.rlim_max);
	own_prlimit(process->pid, resource, &kernels, NULL);
}

/* Without the privilege to raise a hard limit, the window's share comes out of the program's. */
void limits_adopt(struct process *process)
{
	for (int i = 0; i < KEPT_LIMITS; i++) {
		int resource = shares[i].resource;
		struct rlimit shown, kernels;

		if (!own_prlimit(process->pid, resource, NULL, &shown))
			continue;
		own_prlimit(
			process->pid, resource,
			&(struct rlimit){ shown.rlim_cur, with_share(resource, shown.rlim_max) },
			NULL);
		limit_follow(process, resource, shown.rlim_cur);
		if (own_prlimit(process->pid, resource, NULL, &kernels))
			process->limits[i] = (struct kept_limit){ true, shown, kernels.rlim_cur };
	}
}

/* A privileged monitor can pass the hard limit. Any other must leave it to the task. */
bool limit_lift(struct task *task, int resource, struct rlimit *before)
{
	if (task_prlimit(task, 0, resource, NULL, before))
		return false;
	u64 beyond = plus(before->rlim_max, DESCRIPTORS_NEEDED);

	return own_prlimit(task->tracee.tid, resource, &(struct rlimit){ beyond, beyond }, NULL) ||
	       !task_prlimit(task, 0, resource,
			     &(struct rlimit){ before->rlim_max, before->rlim_max }, NULL);
}

void limit_restore(struct task *task, int resource, const struct rlimit *before)
{
	s64 result = task_prlimit(task, 0, resource, before, NULL);

	if (result)
		task_fail(task, "cannot put back a limit of process %d: %s", task->process->pid,
			  strerror((int)-result));
}

/* The program's calls on its resource limits. See monitor/tasks/limits.h. */
#include <errno.h>

#include "monitor/calls/internal.h"

enum {
	PID,
	RESOURCE,
	WANTED,
	BEFORE
};

/* NULL if it is outside the run. */
static struct process *target_of(struct task *task)
{
	pid_t pid = (pid_t)argument(&task->call, PID);
	struct task *target = pid ? task_by_leader_tid(pid) : task;

	return target ? target->process : NULL;
}

static void lead_limit(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct process *target = target_of(task);
	int resource = (s32)argument(call, RESOURCE);
	bool sets = argument(call, WANTED);
	struct rlimit wanted, before;

	(void)annex;
	if (!target || !limit_is_kept(resource) ||
	    (sets && !task_read(task, &wanted, argument(call, WANTED), sizeof(wanted)))) {
		lead_execute(call);
		return;
	}
	call->result = limit_change(task, target, resource, sets ? &wanted : NULL, &before);
	if (!call->result && argument(call, BEFORE) &&
	    !task_write(task, argument(call, BEFORE), &before, sizeof(before)))
		call->result = -EFAULT;
}

/* Limits on memory and descriptors decide private calls, which each variant makes for itself. */
static void follow_limit(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct process *target = target_of(task);
	int resource = (s32)argument(call, RESOURCE);
	struct rlimit wanted;

	(void)annex;
	if (!target || !argument(call, WANTED) ||
	    !task_read(task, &wanted, argument(call, WANTED), sizeof(wanted)))
		return;
	if (resource == RLIMIT_NOFILE)
		target->descriptor_limit = wanted.rlim_cur;
	else if (resource == RLIMIT_STACK || limit_is_kept(resource))
		limit_follow(target, resource, wanted.rlim_cur);
}

/* The first program inherits them from outside the run. */
void limits_describe(struct task *task, Dmvx__NewImage *image)
{
	struct rlimit space, data;

	if (task->process->executable || prlimit(task->tracee.tid, RLIMIT_AS, NULL, &space) ||
	    prlimit(task->tracee.tid, RLIMIT_DATA, NULL, &data))
		return;
	MESSAGE_SET(image, space_limit, limit_shown(task->process, RLIMIT_AS, space).rlim_cur);
	MESSAGE_SET(image, data_limit, limit_shown(task->process, RLIMIT_DATA, data).rlim_cur);
}

void limits_take_leaders(struct task *task, const Dmvx__NewImage *image)
{
	if (image->has_space_limit)
		limit_follow(task->process, RLIMIT_AS, image->space_limit);
	if (image->has_data_limit)
		limit_follow(task->process, RLIMIT_DATA, image->data_limit);
}

const struct hooks limit_hooks = { .lead = lead_limit, .follow = follow_limit };

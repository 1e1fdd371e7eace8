/*
 * mlockall, without the window. The kernel would bring all of that into memory, or else refuse
 * because it is larger than the limit. So the program's mappings are locked one at a time.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/tasks/maps.h"

static u64 size_outside_window(const struct task *task)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;
	u64 size = 0;

	while (mapping_next(maps, &mapping))
		if (!window_overlaps(mapping.range.start, 1))
			size += mapping.range.end - mapping.range.start;
	return size;
}

/* Like mlockall, it passes over what cannot be brought in. */
static void lock_each(struct task *task, u64 flags)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;

	while (mapping_next(maps, &mapping))
		TASK_CALL(task, window_overlaps(mapping.range.start, 1) ? SYS_munlock : SYS_mlock2,
			  mapping.range.start, mapping.range.end - mapping.range.start,
			  flags & MCL_ONFAULT ? MLOCK_ONFAULT : 0);
}

/* The task may not be the monitor's user any more, so it reads the limit itself. */
static u64 lock_limit(struct task *task)
{
	u64 at = task->seat.window + WINDOW_PARCEL;
	struct rlimit limit = { 0 };

	TASK_CALL(task, SYS_prlimit64, 0, RLIMIT_MEMLOCK, 0, at);
	task_read(task, &limit, at, sizeof(limit));
	return limit.rlim_cur;
}

static s64 lock_all(struct task *task, u64 flags)
{
	if (flags & MCL_CURRENT)
		lock_each(task, flags);
	return flags & MCL_FUTURE ? TASK_CALL(task, SYS_mlockall, flags & ~(u64)MCL_CURRENT) : 0;
}

static void lead_lock_all(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 flags = (u32)argument(call, 0);

	/* This brings nothing in. It checks the flags, and whether the limit binds the task. */
	call->result =
		TASK_CALL(task, SYS_mlockall, flags & MCL_CURRENT ? flags | MCL_ONFAULT : flags);
	if (call->result == -ENOMEM) {
		MESSAGE_SET(annex, lock_limit, lock_limit(task));
		call->result = size_outside_window(task) > annex->lock_limit ? -ENOMEM : 0;
	}
	if (!call->result && flags & MCL_CURRENT)
		call->result = lock_all(task, flags);
}

/*
 * Mappings that are made later count against the limit, so they must fail here too. But a typed
 * heap is larger than the leader's, and would reach the limit where the leader has room.
 */
static void follow_lock_all(struct task *task, const Dmvx__Annex *annex)
{
	if (!annex->has_lock_limit || calls.policy->typed_heap)
		return;
	limit_follow(task->process, RLIMIT_MEMLOCK, annex->lock_limit);
	if (lock_limit(task) == annex->lock_limit)
		lock_all(task, (u32)argument(&task->call, 0) | MCL_ONFAULT);
}

static void follow_unlock_all(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	TASK_CALL(task, SYS_munlockall, 0);
}

const struct hooks lock_all_hooks = { .lead = lead_lock_all, .follow = follow_lock_all };
const struct hooks unlock_all_hooks = { .follow = follow_unlock_all };

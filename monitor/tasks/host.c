/* The engine's needs, met from outside the variant. */
#include "engine/host.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "monitor/tasks/internal.h"
#include "monitor/tasks/waiter.h"

#define POLL_SECONDS 0.001

bool host_read(struct call *call, void *to, u64 from, size_t size)
{
	return task_read(task_of(call), to, from, size);
}

bool host_write(struct call *call, u64 to, const void *from, size_t size)
{
	return task_write(task_of(call), to, from, size);
}

u64 host_stage(struct call *call, const void *bytes, size_t size)
{
	return stage_bytes(task_of(call), bytes, size);
}

u8 *host_scratch(struct call *call, size_t size)
{
	return task_keep(task_of(call), malloc(size));
}

s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	struct task *task = task_of(call);

	task->tracee.interruptible = true;
	s64 result = task_call(task, number, registers);

	task->tracee.interruptible = false;
	return result;
}

s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	return task_call(task_of(call), number, registers);
}

/*
 * The task does the waiting, so that nobody needs to know which monitor to wake, and so that the
 * leader takes signals meanwhile. But a follower waits for the connector at every lockstep call,
 * and takes no signals, so there the monitor saves it two stops.
 */
bool host_wait(struct call *call, u32 *word, u32 seen)
{
	struct task *task = task_of(call);

	task->tracee.awaits_connector = word == &task->seat.control->cursors.bell;
	if (task->tracee.dead || !task->process->has_window)
		fiber_sleep(POLL_SECONDS);
	else if (task->tracee.awaits_connector && !tasks.setup.role->takes_signals)
		waiter_sleep(&task->seat.control->cursors);
	else
		TASK_CALL(task, SYS_futex,
			  tasks.setup.window + WINDOW_KEPT + (u64)((u8 *)word - task->seat.kept),
			  FUTEX_WAIT, seen);
	task->tracee.awaits_connector = false;
	return !task->tracee.dead;
}

void host_wake(u32 *word)
{
	syscall(SYS_futex, word, FUTEX_WAKE, 1);
}

static void raise_misprediction(struct task *task)
{
	struct failure failure =
		failure_diverged(task->process->group, task, DMVX__DIVERGENCE__KIND__ARGUMENT,
				 "a result was not the predicted one");

	failure.divergence.took_effect = true;
	MESSAGE_SET(&failure.divergence, mispredicted, true);
	failure_raise(&failure);
}

void host_nudge(struct call *call)
{
	struct group *group = task_of(call)->process->group;

	if (tasks.setup.plan->on_mispredict == MISPREDICT_STOP && group->control->mispredictions &&
	    peers_live())
		raise_misprediction(task_of(call));
	group_flush(group);
	watch_tell_checked(group);
	if (turn_is_wanted(group->control))
		watch_closely(group);
}

void host_digest(u8 digest[DIGEST_SIZE], const void *bytes, size_t size, u64 secret)
{
	digest_compute(digest, bytes, size, secret);
}

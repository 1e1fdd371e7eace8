#include "monitor/tasks/waiter.h"

#include "base/order.h"
#include "monitor/tasks/internal.h"

/* If the task is no longer the waiter, the connector has moved a cursor since the engine looked. */
void waiter_sleep(struct cursors *cursors)
{
	if (shared_replace(&cursors->waiting, WAITER_TASK, WAITER_MONITOR))
		fiber_wait();
}

/* Only the holder of the turn uses the stream. */
void waiter_wake(u32 stream)
{
	struct group *group = group_find(stream);
	struct task *holder = group ? group_holder(group) : NULL;

	if (holder && holder->tracee.awaits_connector)
		fiber_wake(holder->tracee.fiber);
}

/*
 * Job control can halt a process in the middle of a touch. The rest of its crew would wait until it
 * is continued, perhaps by one of them. So it runs on to the end of that touch, and halts there.
 */
#include "base/order.h"
#include "monitor/flow/touches.h"
#include "monitor/mapped/crew.h"

#define POLL_SECONDS 0.001

/* The task that holds that crew's order, or NULL. */
static struct task *holder_of(const struct crew *crew)
{
	struct task *task = task_find((pid_t)(load_acquire(&crew->order->holder) & ~ORDER_WANTED));

	return task && crew_of(task->process) == crew && group_seats(task) ? task : NULL;
}

/* Its next touch or call would halt it too, but it may make neither. */
static void halt_after_touch(void *tid)
{
	struct task *task;

	while ((task = task_find((pid_t)(uintptr_t)tid)) && crew_of(task->process) &&
	       holder_of(crew_of(task->process)) == task)
		fiber_sleep(POLL_SECONDS);
	if (task)
		watch_halt(task);
}

static void look(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
	for (const struct crew *crew = NULL; (crew = crew_next(crew));) {
		struct task *task = holder_of(crew);

		if (!task || !task->tracee.halted)
			continue;
		task->tracee.runs_on = true;
		task->tracee.halted = false;
		store_release(&task->seat.slot->recalled, true);
		ptrace(PTRACE_INTERRUPT, task->tracee.tid, NULL, NULL);
		fiber_start(halt_after_touch, (void *)(uintptr_t)task->tracee.tid);
	}
}

/* It looks last of all before the monitor sleeps, and so after any halt has been noted. */
void touches_watch_halts(struct ev_loop *loop)
{
	static ev_prepare watcher;

	ev_prepare_init(&watcher, look);
	ev_set_priority(&watcher, EV_MINPRI);
	ev_prepare_start(loop, &watcher);
}

/*
 * The robust mutexes of a task that ends. A follower's kernel would look for the wrong tid in them,
 * so its monitor releases them, where the stream records the death. The leader's kernel does so as
 * the task dies, which could be while another process runs and looks at the mutex. So the leader's
 * monitor holds a killed task back until its process has the turn.
 */
#include <linux/futex.h>

#include "base/order.h"
#include "monitor/tasks/internal.h"

#define POLL_SECONDS 0.0005

static void release_lock(struct task *task, u64 word_at)
{
	u32 word;

	if (!task_read(task, &word, word_at, sizeof(word)) ||
	    (word & FUTEX_TID_MASK) != (u32)task->leader_tid)
		return;
	word = (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
	task_write(task, word_at, &word, sizeof(word));
}

/* What the leader's kernel does to the robust mutexes of a task that ends. */
void robust_release(struct task *task)
{
	struct {
		u64 next, offset, pending;
	} head;
	u64 list = task->robust_list;

	task->robust_list = 0;
	if (!list || !task_read(task, &head, list, sizeof(head)))
		return;
	u64 entry = head.next & ~1UL;

	for (unsigned i = 0; i < ROBUST_LIST_LIMIT && entry != list; i++, entry &= ~1UL) {
		release_lock(task, entry + head.offset);
		if (!task_read(task, &entry, entry, sizeof(entry)))
			break;
	}
	if (head.pending)
		release_lock(task, (head.pending & ~1UL) + head.offset);
}

void robust_watch(struct task *task)
{
	if (task->stops_at_death || !tasks.setup.role->takes_signals ||
	    !task->process->attributes.maps_shared ||
	    (count_read(&task->process->group->task_count) < 2 && !task->seat.slot->guarded))
		return;
	task->stops_at_death = true;
	ptrace(PTRACE_SETOPTIONS, task->tracee.tid, NULL, TRACE_OPTIONS | PTRACE_O_TRACEEXIT);
}

/* The time limit is for a holder that has been stopped, or that makes no call. */
static bool lets_die(struct task *task)
{
	const struct task *holder = group_holder(task->process->group);

	if ((!holder || holder->process != task->process) && !tasks.setup.role->claim_turn(task) &&
	    ev_time() < task->held_until)
		return false;
	/* If it was killed in a call, nobody may take the turn that it lent before it is gone. */
	if (holder && holder->process == task->process)
		shared_and(&task->seat.control->turn, ~(u64)TURN_LENT);
	task->held_until = 0;
	ptrace(PTRACE_CONT, task->tracee.tid, NULL, NULL);
	return true;
}

static void look_at_held(struct ev_loop *loop, ev_timer *timer, int events)
{
	bool any = false;

	(void)events;
	FOR_EACH_TASK (task)
		any |= task->held_until > 0 && !task->tracee.dead && !lets_die(task);
	if (!any)
		ev_timer_stop(loop, timer);
}

void robust_hold(pid_t tid)
{
	static ev_timer timer;
	struct task *task = task_find(tid);

	if (!task || task->tracee.exiting || !group_seats(task)) {
		ptrace(PTRACE_CONT, tid, NULL, NULL);
		return;
	}
	/* Where it was killed tells whether it has made a touch: see flow/touches.c. */
	if (task->tracee.running)
		registers_get(tid, &task->tracee.now);
	task->tracee.exiting = true;
	task->held_until = ev_time() + tasks.setup.plan->timeout_ms / 1000.0;
	if (lets_die(task) || ev_is_active(&timer))
		return;
	ev_timer_init(&timer, look_at_held, POLL_SECONDS, POLL_SECONDS);
	ev_timer_start(tasks.setup.loop, &timer);
}

/*
 * Finding a landmark takes milliseconds, which is too slow for threads that hand work to each other
 * by polling. So a task that is found waiting again and again keeps a breakpoint in its loop, in
 * every variant, and passes the turn there as if it made a call. The same code may serve other
 * ends too, so the leader takes the breakpoint away after a number of visits. That number grows
 * whenever the task is soon found waiting again.
 */
#include "monitor/flow/internal.h"
#include "monitor/flow/preempt.h"

#define LENGTH_MIN 128
#define LENGTH_MAX 8192

/* A visit at which nobody wants the turn counts as this many. */
#define IDLE_WEIGHT 4

/* The kernel unblocks the signal of a breakpoint, and resets its action if it must. */
static bool trap_signal_is_safe(const struct task *task)
{
	struct dispositions dispositions = signal_dispositions(&task->tracee);

	return !((dispositions.ignored | (dispositions.caught & signal_mask(&task->tracee))) &
		 SIGNAL_BIT(SIGTRAP));
}

bool tether_is_due(const struct task *task)
{
	return watch_waits_often(task) && trap_signal_is_safe(task);
}

void tether_tie(struct task *task)
{
	struct tether *tether = &task->tether;
	struct trap trap = { .kind = TRAP_EXECUTION, .address = registers_pc(&task->tracee.site) };

	tether->pc = trap.address;
	tether->left = tether->length =
		(u32)smaller(larger(4UL * tether->length, LENGTH_MIN), LENGTH_MAX);
	tether->masked = signal_mask(&task->tracee) & SIGNAL_BIT(SIGTRAP);
	if (!debug_register_set(&task->tracee, &trap))
		task_fail(task, "cannot set a breakpoint in thread %d", task->leader_tid);
}

void tether_cut(struct task *task)
{
	if (task->tether.pc)
		debug_register_set(&task->tracee, NULL);
	task->tether.pc = 0;
}

static u16 lead_visit(struct task *task)
{
	struct tether *tether = &task->tether;
	u32 weight = turn_is_wanted(task->seat.control) ? 1 : IDLE_WEIGHT;

	tether->left -= (u32)smaller(tether->left, weight);
	if (!tether->left)
		watch_note_waiting(task);
	return tether->left ? ROW_recalled : ROW_preempted;
}

static u16 follow_visit(struct task *task)
{
	struct record front;

	if (!stream_await(&task->call, &front))
		return ROW_recalled;
	return front.row == ROW_landmark || front.row == ROW_preempted ? front.row : ROW_recalled;
}

bool tether_takes_fault(struct task *task)
{
	struct tracee *tracee = &task->tracee;

	if (!task->tether.pc || tracee->signals.fault.si_signo != SIGTRAP ||
	    tracee->signals.fault.si_code != TRAP_HWBKPT)
		return false;
	if (task->tether.masked)
		signal_set_mask(tracee, signal_mask(tracee) | SIGNAL_BIT(SIGTRAP));
	tracee_park(tracee);
	u16 row = flow.setup.plan->follower ? follow_visit(task) : lead_visit(task);

	if (row != ROW_recalled)
		tether_cut(task);
	/* The leader cut it before it came this far. */
	if (row != ROW_landmark)
		carry_pseudo(task, row, 0);
	return true;
}

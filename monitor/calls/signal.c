/* Gives a signal to a task at a call, where every variant can be given it alike. */
#include <errno.h>
#include <sys/syscall.h>

#include "monitor/calls/internal.h"

/* As sigsuspend does it: the handler runs under the call's mask, and returns to the program's. */
static void enter_under_call_mask(struct task *task, int signal, u64 mask)
{
	signal_set_mask(&task->tracee, task->call.mask);
	registers_set(task->tracee.tid, &task->tracee.site);
	if (tracee_step(&task->tracee, signal))
		task_write(task, registers_saved_mask(&task->tracee.now), &mask, sizeof(mask));
	task->tracee.site = task->tracee.now;
}

/* The kernel's choice between a restart and EINTR, which a tracer cannot leave to it everywhere. */
static s64 result_after_handler(struct task *task, int signal)
{
	u64 at = task->seat.window + WINDOW_PARCEL, action[4] = { 0 };
	s64 result = task->call.result;

	if (!is_restart(result) || result == -ERESTARTNOINTR)
		return result;
	TASK_CALL(task, SYS_rt_sigaction, (u64)signal, 0, at, sizeof(u64));
	task_read(task, action, at, sizeof(action));
	if (action[0] <= (u64)SIG_IGN || (result == -ERESTARTSYS && action[1] & SA_RESTART))
		return -ERESTARTNOINTR;
	return -EINTR;
}

void signal_deliver(struct task *task, const siginfo_t *info, bool after_call)
{
	const struct call *call = &task->call;
	u64 mask = task->tracee.signals.deferred ? task->tracee.signals.mask
						 : signal_mask(&task->tracee);
	siginfo_t given = *info;
	struct registers skipped = task->tracee.site;
	s64 result = after_call ? result_after_handler(task, info->si_signo) : -ERESTARTNOINTR;

	task->tracee.signals.deferred = task->seat.slot->signal_deferred = false;
	signal_set_mask(&task->tracee, ~SIGNAL_BIT(CARRIER));
	signal_raise_carrier(&task->tracee);
	registers_leave_call(&skipped);
	registers_set(task->tracee.tid, &skipped);
	if (tracee_continue(&task->tracee, PTRACE_CONT, 0) != STOP_CARRIER) {
		task_fail(task,
			  "cannot signal process %d; the monitor needs CAP_KILL once the program "
			  "has changed user",
			  task->process->pid);
		return;
	}
	queued_restore(&given);
	ptrace(PTRACE_SETSIGINFO, task->tracee.tid, NULL, &given);
	if (info->si_signo == SIGSEGV && task->process->attributes.segv_action[1] & SA_RESETHAND)
		task->process->attributes.segv_action[0] = (u64)SIG_DFL;

	tracee_return(&task->tracee, result);
	if (after_call && call->has_mask &&
	    (call->result == -EINTR || call->result == -ERESTARTNOHAND)) {
		enter_under_call_mask(task, info->si_signo, mask);
	} else {
		signal_set_mask(&task->tracee, mask);
		task->tracee.signals.inject = info->si_signo;
	}
}

void signal_note_mask(struct task *task)
{
	u64 mask = task->tracee.signals.deferred ? task->tracee.signals.mask
						 : signal_mask(&task->tracee);

	task->seat.slot->segv_blocked = mask & SIGNAL_BIT(SIGSEGV);
}

/*
 * After a fault that the program never sees. If SIGSEGV was blocked or ignored, the kernel has
 * unblocked it and forgotten its action.
 */
void signal_hide_fault(struct task *task)
{
	const u64 *action = task->process->attributes.segv_action;
	bool blocked = task->seat.slot->segv_blocked;

	if (action[0] != (u64)SIG_DFL &&
	    !(signal_dispositions(&task->tracee).caught & SIGNAL_BIT(SIGSEGV))) {
		blocked |= action[0] != (u64)SIG_IGN;
		tracee_park(&task->tracee);
		TASK_CALL(task, SYS_rt_sigaction, SIGSEGV,
			  stage_bytes(task, action, sizeof(task->process->attributes.segv_action)),
			  0, sizeof(u64));
	}
	if (blocked) {
		task->tracee.signals.mask |= SIGNAL_BIT(SIGSEGV);
		signal_set_mask(&task->tracee, signal_mask(&task->tracee) | SIGNAL_BIT(SIGSEGV));
	}
}

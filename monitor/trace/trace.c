/*
 * Running a thread under ptrace. While the monitor works on a thread, the thread is parked at a
 * trapped call. To run another call, the monitor puts it in that one's place and points the return
 * at the trampoline, which traps again with the result. So a call costs one stop, and any signal
 * that it raises has shown itself by then.
 */
#include <errno.h>
#include <sys/wait.h>

#include "base/switching.h"
#include "monitor/trace/internal.h"

#define NO_STOP (-1)

struct trace_setup tracing;

void trace_start(const struct trace_setup *setup)
{
	tracing = *setup;
}

bool tracee_await_stop(struct tracee *tracee)
{
	for (;;) {
		while (!tracee->unseen && !tracee->dead)
			fiber_wait();
		tracee->unseen = false;
		if (tracee->dead)
			return false;
		if (registers_get(tracee->tid, &tracee->now))
			return true;
		/* Killed in its stop. The death is reported next. */
	}
}

static int judge_signal(struct tracee *tracee, bool stepping, int *pass)
{
	siginfo_t info;

	if (ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info))
		return NO_STOP;
	if (signal_is_carrier(&info))
		return STOP_CARRIER;
	if (stepping && info.si_signo == SIGTRAP && info.si_code > 0)
		return STOP_STEP;
	/* Where no instruction of the program's ran, it was sent and only looks like a fault. */
	if (signal_is_fault(&info) && (tracee->running || stepping) &&
	    !registers_in_call(&tracee->now)) {
		tracee->signals.fault = info;
		return STOP_FAULT;
	}
	*pass = signal_arrived(tracee, &info);
	return NO_STOP;
}

static bool is_group_stop(const struct tracee *tracee)
{
	return tracee->status >> 16 == PTRACE_EVENT_STOP && WSTOPSIG(tracee->status) != SIGTRAP &&
	       !tracee->runs_on;
}

static int judge(struct tracee *tracee, bool stepping, int *pass)
{
	switch (tracee->status >> 16) {
	case PTRACE_EVENT_SECCOMP:
		return STOP_CALL;
	case PTRACE_EVENT_EXEC:
		return STOP_EXEC;
	case PTRACE_EVENT_FORK:
	case PTRACE_EVENT_CLONE:
		return STOP_CLONE;
	case PTRACE_EVENT_STOP:
		signal_undo_interruption(tracee);
		return tracee->probe && tracee->running && !is_group_stop(tracee) ? STOP_INTERRUPT
										  : NO_STOP;
	default:
		if (WSTOPSIG(tracee->status) == (SIGTRAP | 0x80))
			return STOP_CALL_EXIT;
		return judge_signal(tracee, stepping, pass);
	}
}

/* Resumes the thread until a stop that its caller must see. Signals and job control pass here. */
enum stop tracee_continue(struct tracee *tracee, enum __ptrace_request request, int signal)
{
	bool listens = false;

	switching_match_variants();
	while (!tracee->dead) {
		tracee->stopped = false;
		tracee->halted = listens;
		ptrace(listens ? PTRACE_LISTEN : request, tracee->tid, NULL, (long)signal);
		if (!tracee_await_stop(tracee))
			break;
		signal = 0;
		int stop = judge(tracee, request == PTRACE_SINGLESTEP, &signal);

		if (stop != NO_STOP)
			return (enum stop)stop;
		listens = tracing.takes_signals && is_group_stop(tracee);
	}
	return STOP_DEAD;
}

/* One instruction can hide a second. If that is a call, it is put back to trap in the usual way. */
bool tracee_step(struct tracee *tracee, int signal)
{
	enum stop stop = tracee_continue(tracee, PTRACE_SINGLESTEP, signal);

	if (stop == STOP_CALL)
		registers_rewind(&tracee->now);
	return stop == STOP_STEP;
}

static void note_birth(struct tracee *tracee)
{
	unsigned long tid = 0;

	ptrace(PTRACE_GETEVENTMSG, tracee->tid, NULL, &tid);
	tracee->born = (pid_t)tid;
}

static s64 run_to_park(struct tracee *tracee, struct registers *registers)
{
	u64 arguments[CALL_ARGS];

	if (tracee->dead)
		return -ESRCH;
	registers_jump(registers, tracee->trampoline + TRAMPOLINE_RETURN);
	registers_set(tracee->tid, registers);
	for (;;) {
		/* A deferred signal must interrupt the call as it would have, had it been pending.
		 */
		if (tracee->interruptible && tracee->signals.deferred &&
		    registers_in_call(registers))
			signal_raise_carrier(tracee);
		enum stop stop = tracee_continue(tracee, PTRACE_CONT, 0);

		registers = &tracee->now;
		while (stop == STOP_CARRIER) {
			signal_abort_call(tracee);
			stop = tracee_continue(tracee, PTRACE_CONT, 0);
		}
		if (stop == STOP_DEAD || stop == STOP_EXEC)
			return stop == STOP_EXEC ? 0 : -ESRCH;
		if (stop == STOP_CLONE)
			note_birth(tracee);
		u64 offset = registers_pc(registers) - tracee->trampoline;

		if (stop == STOP_CALL && offset == TRAMPOLINE_PARKED)
			break;
		if (stop != STOP_CALL)
			continue;
		/* Only the kernel's restart of this very call may be let through. */
		if (offset != TRAMPOLINE_RETURN)
			kill(tracee->pid, SIGKILL);
		registers_restore_arguments(registers);
		registers_set(tracee->tid, registers);
	}
	registers_arguments(&tracee->now, arguments);
	return (s64)arguments[0];
}

void tracee_park(struct tracee *tracee)
{
	struct registers registers = tracee->site;

	registers_leave_call(&registers);
	run_to_park(tracee, &registers);
}

s64 tracee_call(struct tracee *tracee, s64 number, const u64 arguments[CALL_ARGS])
{
	struct registers registers = tracee->site;

	registers_call(&registers, number, arguments);
	return run_to_park(tracee, &registers);
}

/* False if the parked thread has been killed, whether or not its death has been reported yet. */
bool tracee_answers(struct tracee *tracee)
{
	siginfo_t stop = { 0 };

	/* One that has been killed may stop once more, on its way out. */
	if (tracee->dead || (!ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &stop) &&
			     (stop.si_signo != SIGTRAP || stop.si_code >> 8 != PTRACE_EVENT_EXIT)))
		return !tracee->dead;
	while (!tracee->dead)
		fiber_wait();
	return false;
}

void tracee_interrupt(struct tracee *tracee)
{
	tracee->probe = true;
	ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
}

void tracee_return(struct tracee *tracee, s64 result)
{
	if (tracee->at_call && is_restart(result)) {
		registers_rewind(&tracee->site);
	} else if (tracee->at_call) {
		registers_set_result(&tracee->site, result);
		registers_leave_call(&tracee->site);
	}
	tracee->at_call = false;
}

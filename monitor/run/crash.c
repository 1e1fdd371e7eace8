/*
 * A process that has died has no backtrace, so a crash is recognised a moment earlier, by the
 * lockstep call that leads to it: a fault, or a signal that the process sends to itself.
 */
#include "monitor/run/crash.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "monitor/run/blame.h"
#include "monitor/run/cores.h"
#include "monitor/run/internal.h"
#include "report/divergence.h"

/* A backtrace holds the monitor up, and a client may be able to cause any number of crashes. */
#define BURST 10
#define SECONDS_PER_CRASH 6.0

#define CRASH_SIGNALS                                                                         \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS) | SIGNAL_BIT(SIGABRT))

static struct {
	u64 count, unlogged;
	ev_tstamp busy_until; /* Each one that is logged moves this on. */

	/* The last signal of that kind that was left to a handler. */
	pid_t handling_tid;
	int handled;
} crashes;

u64 crashes_count(void)
{
	return crashes.count;
}

/* The signal that the call raises in its own process, or 0. */
static int signal_raised(const struct task *task)
{
	const struct call *call = &task->call;
	pid_t target = (pid_t)argument(call, 0);

	switch (call->decoded.row) {
	case ROW_fault:
		return (int)argument(call, 0);
	case ROW_kill:
		return target == task->process->leader_pid ? (int)argument(call, 1) : 0;
	case ROW_tkill:
		return target == task->leader_tid ? (int)argument(call, 1) : 0;
	case ROW_tgkill:
		return target == task->process->leader_pid ? (int)argument(call, 2) : 0;
	default:
		return 0;
	}
}

/* A handler runs with its signal blocked. One that gives up and exits has not saved the process. */
static bool exits_in_handler(const struct task *task)
{
	return task->call.row->hook == HOOK_EXIT_GROUP &&
	       task->tracee.tid == crashes.handling_tid &&
	       signal_mask(&task->tracee) & SIGNAL_BIT(crashes.handled) &&
	       (u8)argument(&task->call, 0);
}

static int fatal_signal(const struct task *task)
{
	int signal = signal_raised(task);

	if (signal < 1 || signal >= NSIG || !(SIGNAL_BIT(signal) & CRASH_SIGNALS))
		return exits_in_handler(task) ? crashes.handled : 0;
	struct dispositions dispositions = signal_dispositions(&task->tracee);

	/* For a fault that is blocked or ignored, the kernel has already restored the default. */
	if (!((dispositions.caught | dispositions.ignored) & SIGNAL_BIT(signal)))
		return signal;
	crashes.handling_tid = task->tracee.tid;
	crashes.handled = signal;
	return 0;
}

static bool may_log(void)
{
	ev_tstamp now = ev_time();

	/* Unless the clock has been set back. */
	if (crashes.busy_until < now || crashes.busy_until > now + BURST * SECONDS_PER_CRASH)
		crashes.busy_until = now;
	if (crashes.busy_until > now + (BURST - 1) * SECONDS_PER_CRASH)
		return false;
	crashes.busy_until += SECONDS_PER_CRASH;
	return true;
}

static json_t *describe(struct task *task, int signal)
{
	Dmvx__Side side = DMVX__SIDE__INIT;

	side_set_process(&side, task->process->group, task);
	side_set_backtrace(&side, task);
	json_t *fields = crash_fields(&side, signal);

	backtrace_free(&side);
	if (crashes.unlogged)
		json_object_set_new(fields, "unlogged", json_integer((json_int_t)crashes.unlogged));
	crashes.unlogged = 0;
	return fields;
}

struct crash {
	struct task *task;
	int signal;
	bool has_cores;
};

void crash_log_as_leader(const struct crash *crash)
{
	const struct group *group = crash->task->process->group;
	struct task_place place = { group->stream, crash->task->seat.task, group_position(group) };
	struct history history = history_take(group->stream);
	json_t *fields = describe(crash->task, crash->signal);

	onlookers_report(fields, NULL, crash->task->process->leader_pid, group->stream,
			 blame_client(fields, &history, place, false));
	free(history.ledger);
	if (crash->has_cores)
		cores_gather(fields, group->stream, crash->task, crash->signal);
	/* Not on standard error, which must look as it would without dmvx. */
	log_alarm(run.log, "crash", fields, -1);
}

/* The verdict is sent after this, so the leader has the core by the time it logs the crash. */
void crash_log_as_follower(const struct crash *crash)
{
	if (crash->has_cores)
		cores_send(crash->task, crash->signal);
	if (run.log)
		log_event(run.log, "crash", describe(crash->task, crash->signal));
}

static void log_crash(const void *crash)
{
	run.role->log_crash(crash);
}

void crash_watch(struct task *task)
{
	const struct process *process = task->process;
	int signal = task->tracee.dead ? 0 : fatal_signal(task);

	if (!signal)
		return;
	crashes.count++;
	/* A follower's process is killed when the leader's ends, so its own status says nothing. */
	if (task->call.row->hook != HOOK_EXIT_GROUP &&
	    (process == process_root() ||
	     (process_next(NULL) == process && !process_next(process))))
		run.root_status = W_EXITCODE(0, signal);
	if (may_log())
		/* Reading debug information takes more stack than a fiber has. */
		fiber_run_in_loop(log_crash, &(struct crash){ task, signal, cores_admit_crash() });
	else
		crashes.unlogged++;
}

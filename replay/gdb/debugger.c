/* When the debugged process stops for gdb, and why. */
#include "replay/gdb/debugger.h"

#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "replay/gdb/internal.h"

/* A task that has been given all its records is surely at its next call after so many. */
#define IDLE_TICKS 2

/* gdb has numbers of its own. Of the signals that it is told of, only this one's differs. */
#define GDB_SIGBUS 10

static struct {
	struct debug_target target;
	struct board *board;
	pid_t pid;	      /* The process that gdb has, once it has one. */
	bool over;	      /* gdb has been told that it has exited. */
	struct task *running; /* In the program's code. */
	pid_t stepping;	      /* The leader's id of the thread that is to stop after a step. */
	u64 stepped_from;
	bool interrupted;
	u32 stream_before_exec;
	int exit_code, exit_signal; /* As far as its last call or signal tells. */
} debugger;

void debugger_prepare(const struct debug_target *target, struct board *board)
{
	debugger.target = *target;
	debugger.board = board;
}

static int for_gdb(int signal)
{
	return signal == SIGBUS ? GDB_SIGBUS : signal;
}

static void say(const char *text)
{
	if (!debugger.pid)
		return;
	packet_add("O");
	packet_add_hex(text, strlen(text));
	packet_send();
}

/* Gives gdb control, and returns when it goes on. The first time, gdb is started for that. */
static void halt(struct task *task, int signal, const char *detail)
{
	AUTO_FREE char *reason =
		text_format("T%02x%sthread:%x;", for_gdb(signal), detail, task->leader_tid);

	if (debugger.pid) {
		packet_add("%s", reason);
		packet_send();
	} else {
		debugger.pid = task->process->pid;
		packets_listen(debugger.target.socket);
		store_release(&debugger.board->gdb_is_due, true);
		packets_accept();
	}
	debugger.stepping = session_serve(task, reason);
	debugger.stepped_from = registers_pc(&task->tracee.site);
	debugger.interrupted = false;
}

static void halt_at_watchpoint(struct task *task, const struct watchpoint *point)
{
	AUTO_FREE char *detail =
		text_format("%swatch:%lx;", point->reads ? "a" : "", point->address);

	halt(task, SIGTRAP, detail);
}

static void halt_after_exec(struct task *task)
{
	const char *path = task->process->executable;
	AUTO_FREE char *hex = must(calloc(2, strlen(path) + 1));

	for (size_t i = 0; path[i]; i++)
		sprintf(hex + 2 * i, "%02x", (u8)path[i]);
	AUTO_FREE char *detail = text_format("exec:%s;", hex);

	points_forget();
	halt(task, SIGTRAP, detail);
}

static void tell_exit(int code, int signal)
{
	packet_add("%c%02x", signal ? 'X' : 'W', signal ? for_gdb(signal) : (u8)code);
	packet_send();
	debugger.over = true;
}

static bool is_target(const struct task *task)
{
	const struct debug_target *target = &debugger.target;
	const struct process *process = task->process;

	if (debugger.pid)
		return process->pid == debugger.pid && !debugger.over;
	return !target->at_pause && process->executable &&
	       (!target->pid || process->leader_pid == target->pid) &&
	       (!target->stream || process->group->stream == target->stream);
}

static bool is_fault_signal(int signal)
{
	return signal == SIGSEGV || signal == SIGBUS || signal == SIGILL || signal == SIGFPE;
}

/* For what has happened while the monitor had the task. */
static void halt_if_due(struct task *task, int signal)
{
	u32 before = debugger.stream_before_exec;
	const struct watchpoint *point;

	debugger.stream_before_exec = 0;
	debugger.exit_signal = is_fault_signal(signal) ? signal : SIGKILL;
	if (!debugger.pid)
		halt(task, SIGTRAP, "");
	else if (before && before != task->process->group->stream)
		halt_after_exec(task);
	else if ((point = watchpoint_changed(task)))
		halt_at_watchpoint(task, point);
	else if (is_fault_signal(signal))
		halt(task, signal, "");
	else if (debugger.interrupted)
		halt(task, SIGINT, "");
}

/* The task has a SIGTRAP. False if that is the program's own. */
static bool take_trap(struct task *task, enum stop stop, const struct watchpoint *hit)
{
	struct tracee *tracee = &task->tracee;
	u64 pc = registers_pc(&tracee->site);
	siginfo_t info = { 0 };

	ptrace(PTRACE_GETSIGINFO, tracee->tid, NULL, &info);
	if (hit) {
		halt_at_watchpoint(task, hit);
	} else if (info.si_code == machine.trap_code) {
		tracee->signals.fault = info;
		if (!breakpoint_is_at(pc - machine.trap_skip))
			return false;
		registers_jump(&tracee->site, pc - machine.trap_skip);
		registers_set(tracee->tid, &tracee->site);
		halt(task, SIGTRAP, "swbreak:;");
	} else if (stop != STOP_STEP) {
		return false;
	} else if (info.si_code == TRAP_TRACE || pc != debugger.stepped_from) {
		/* Otherwise the step has only left the call at which the task was parked. */
		halt(task, SIGTRAP, "");
	}
	return true;
}

static void note_call(struct task *task)
{
	u64 registers[CALL_ARGS];
	struct decoded call;

	registers_arguments(&task->tracee.now, registers);
	table_decode(&call, registers_number(&task->tracee.now), registers);
	/* A follower is never sent a signal that kills: it is killed when the leader has died. */
	if (call.row == ROW_tgkill && (int)call.args[2] == SIGABRT) {
		debugger.exit_signal = SIGABRT;
		halt(task, SIGABRT, "");
	}
	if (rows[call.row].hook == HOOK_EXEC)
		debugger.stream_before_exec = task->process->group->stream;
	if (rows[call.row].hook == HOOK_EXIT_GROUP || rows[call.row].hook == HOOK_EXIT) {
		debugger.exit_code = (int)call.args[0];
		debugger.exit_signal = 0;
	}
}

static enum stop run_once(struct task *task, int signal, const struct watchpoint **hit)
{
	bool steps = debugger.stepping == task->leader_tid;

	points_insert(task);
	debugger.running = task;
	enum stop stop =
		tracee_continue(&task->tracee, steps ? PTRACE_SINGLESTEP : PTRACE_CONT, signal);

	debugger.running = NULL;
	*hit = points_remove(task);
	task->tracee.site = task->tracee.now;
	return stop;
}

enum stop debugger_resume(struct task *task, int signal)
{
	if (!is_target(task))
		return tracee_continue(&task->tracee, PTRACE_CONT, signal);
	halt_if_due(task, signal);
	for (;; signal = 0) {
		const struct watchpoint *hit;
		enum stop stop = run_once(task, signal, &hit);
		bool trapped =
			stop == STOP_STEP ||
			(stop == STOP_FAULT && task->tracee.signals.fault.si_signo == SIGTRAP);

		if (stop == STOP_CALL)
			note_call(task);
		if (stop == STOP_INTERRUPT && debugger.interrupted)
			halt(task, SIGINT, "");
		else if (!trapped)
			return stop;
		else if (!take_trap(task, stop, hit))
			return STOP_FAULT;
	}
}

void debugger_diverged(const struct failure *failure)
{
	struct task *task = failure->task;

	if (!debugger.pid || debugger.over)
		return;
	if (task && !task->tracee.dead && is_target(task)) {
		int signal = task->call.decoded.row == ROW_fault
				     ? task->tracee.signals.fault.si_signo
				     : SIGTRAP;

		say("The variants diverge here.\n");
		halt(task, signal, "");
	}
	tell_exit(STATUS_DIVERGED, 0);
}

static struct task *debugged_task(void)
{
	struct task *found = NULL;

	FOR_EACH_TASK (task)
		if (is_target(task) && !task->tracee.dead && group_seats(task) &&
		    (!found || task == group_holder(task->process->group)))
			found = task;
	return found;
}

static void pause_at_input(struct board *board)
{
	struct group *group = group_find(board->stream);
	struct task *task = group ? group->tasks[board->task % SLOT_COUNT] : NULL;

	if (task && !task->tracee.dead)
		halt(task, SIGTRAP, "");
	store_release(&board->input_passed, true);
}

void debugger_tick(void)
{
	struct board *board = debugger.board;
	u32 pause = board->idle_ticks >= IDLE_TICKS ? load_acquire(&board->pause) : PAUSE_NONE;

	if (pause == PAUSE_AT_INPUT && !board->input_passed)
		pause_at_input(board);
	if (!debugger.pid || debugger.over)
		return;
	struct task *task = debugged_task();

	debugger.interrupted |= packets_interrupted();
	if (!task && board->idle_ticks >= IDLE_TICKS) {
		tell_exit(debugger.exit_code, debugger.exit_signal);
	} else if (task && pause == PAUSE_AT_END) {
		say("The recording ends here.\n");
		halt(task, SIGTRAP, "");
		tell_exit(0, SIGKILL);
	} else if (debugger.interrupted && debugger.running) {
		tracee_interrupt(&debugger.running->tracee);
	}
}

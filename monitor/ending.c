/* How a run ends: by itself, or with one of dmvx's own statuses. */
#include <fcntl.h>
#include <stdarg.h>
#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "monitor/carry.h"
#include "monitor/observe.h"

#define FREEZE_POLL_US 200
#define FREEZE_POLLS 10000

/* dmvx-run's standard error, by a handle that does not count as a writer of it. */
static int terminal = -1;

void ending_remember_terminal(void)
{
	terminal = open("/proc/self/fd/2", O_PATH | O_CLOEXEC);
}

/* The program's own descriptor if it is still the same file, so as to share its position. */
int ending_open_terminal(void)
{
	AUTO_CLOSE int pidfd = run.root ? pidfd_open(run.root->pid, 0) : -1;
	AUTO_CLOSE int programs = pidfd_getfd(pidfd, STDERR_FILENO, 0);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", terminal);
	struct stat first, now;

	if (!fstat(terminal, &first) && !fstat(programs, &now) && first.st_dev == now.st_dev &&
	    first.st_ino == now.st_ino)
		return take_fd(&programs);
	return open(path, O_WRONLY | O_APPEND | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
}

static bool is_running(const struct task *task)
{
	siginfo_t info = { 0 };

	return !task->dead && !task->stopped && !task->exiting &&
	       !waitid(P_PID, (id_t)task->tid, &info,
		       WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) &&
	       !info.si_pid;
}

/* Stops every task for good. The monitor's loop does not run again. */
void run_freeze(void)
{
	struct process *process;
	struct task *task;
	unsigned polls = 0;

	LIST_FOREACH (process, &run.processes, link)
		LIST_FOREACH (task, &process->tasks, link)
			if (is_running(task))
				ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
	LIST_FOREACH (process, &run.processes, link)
		LIST_FOREACH (task, &process->tasks, link)
			while (is_running(task) && polls++ < FREEZE_POLLS)
				usleep(FREEZE_POLL_US);
}

static void steer_to_exit(struct task *task, int status, bool at_call)
{
	struct registers registers;

	if (!registers_get(task->tid, &registers))
		return;
	at_call &= registers_pc(&registers) == task->trampoline + TRAMPOLINE_RETURN;
	registers_jump(&registers, task->trampoline + TRAMPOLINE_RETURN);
	registers_call(&registers, SYS_exit_group, (u64[CALL_ARGS]){ (u64)status });
	if (!at_call)
		registers_rewind(&registers);
	registers_set(task->tid, &registers);
	ptrace(PTRACE_CONT, task->tid, NULL, NULL);
}

/* Only the program's own process can give its parent a status. */
static void make_root_exit(int status)
{
	struct task *task, *ended;
	int report;
	pid_t tid;

	LIST_FOREACH (task, &run.root->tasks, link)
		if (!task->dead && registers_get(task->tid, &task->now))
			break;
	if (!task)
		return;
	if (!run.root->has_window) {
		task->trampoline = registers_pc(&task->now);
		task_write_code(task, task->trampoline, run.code + CODE_TRAMPOLINE,
				TRAMPOLINE_SIZE);
	}
	signal_set_mask(task, ~0UL);
	steer_to_exit(task, status, false);
	while ((tid = waitpid(-1, &report, __WALL)) > 0) {
		if (!WIFSTOPPED(report) && (ended = task_find(tid)) && ended->process == run.root)
			break;
		if (tid == task->tid)
			steer_to_exit(task, status, report >> 16 == PTRACE_EVENT_SECCOMP);
	}
}

static void close_run(int wait_status)
{
	if (run.launched)
		log_event(run.log, "exit",
			  WIFEXITED(wait_status)
				  ? json_pack("{si}", "status", WEXITSTATUS(wait_status))
				  : json_pack("{si}", "signal", WTERMSIG(wait_status)));
	stats_write();
	observe_write();
	status_stop();
	if (run.connector)
		connector_stop(run.connector);
}

void run_end(int status)
{
	struct process *process;
	struct task *task;

	run_freeze();
	LIST_FOREACH (process, &run.processes, link)
		LIST_FOREACH (task, &process->tasks, link)
			if (!task->dead && (run.follower || process != run.root))
				tgkill(process->pid, task->tid, SIGKILL);
	close_run(W_EXITCODE(status, 0));
	if (run.root && !run.follower)
		make_root_exit(status);
	_exit(0);
}

void run_end_if_done(void)
{
	if (run.follower || !run.launched || !LIST_EMPTY(&run.processes) ||
	    !LIST_EMPTY(&run.groups))
		return;
	close_run(run.root_status);
	_exit(0);
}

void run_abort(int status, const char *format, ...)
{
	struct failure_message failure;
	struct error reason;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason.text, sizeof(reason.text), format, arguments);
	va_end(arguments);
	log_notice(run.log, "%s", reason.text);
	if (run.follower) {
		run_send(failure_message(&failure, reason.text));
	} else {
		run_freeze();
		if (run.launched)
			dup2(ending_open_terminal(), STDERR_FILENO);
		complain("%s", reason.text);
	}
	run_end(status);
}

void task_fail(struct task *task, const char *format, ...)
{
	struct error reason;
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(reason.text, sizeof(reason.text), format, arguments);
	va_end(arguments);
	if (task_answers(task))
		run_abort(run.started ? STATUS_LOST : STATUS_CANNOT_START, "%s", reason.text);
}

void run_drop_peer(unsigned peer)
{
	struct group *group, *next;

	if (!run.peers[peer].live)
		return;
	run.peers[peer].live = false;
	connector_drop(run.connector, peer);
	LIST_FOREACH_SAFE (group, &run.groups, link, next) {
		if (group->agreement.task)
			fiber_wake(group->agreement.task->fiber);
		group_check_finished(group);
	}
	run_end_if_done();
}

void run_lose_peer(unsigned peer, const char *reason)
{
	const char *name = run.peers[peer].name;
	bool stops = !run.policy->continue_on_loss || !connector_lives(run.connector);

	divergence_conclude();
	if (!run.started)
		run_abort(STATUS_CANNOT_START, "follower %s %s", name, reason);
	if (stops)
		run_freeze();
	AUTO_FREE char *summary = text_format("lost follower %s, which %s", name, reason);
	AUTO_CLOSE int shown = ending_open_terminal();

	log_alarm(run.log, "follower-lost",
		  json_pack("{soso}", "follower", log_text(name), "summary", log_text(summary)),
		  shown);
	if (stops)
		run_end(STATUS_LOST);
	run_drop_peer(peer);
}

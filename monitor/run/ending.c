/* How a run ends: by itself, or with one of dmvx's own statuses. */
#include <errno.h>
#include <fcntl.h>

#include <sys/pidfd.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "monitor/peers/keeper.h"
#include "monitor/run/internal.h"
#include "monitor/run/observe.h"

#define FREEZE_POLL_US 200
#define FREEZE_POLLS 10000
#define DEADLINE_TICKS 20

/* dmvx-run's standard error, by a handle that does not count as a writer of it. */
static int terminal = -1;

void ending_remember_terminal(void)
{
	terminal = open("/proc/self/fd/2", O_PATH | O_CLOEXEC);
}

/* The program's own descriptor if it is still the same file, so as to share its position. */
int ending_open_terminal(void)
{
	AUTO_CLOSE int pidfd = process_root() ? pidfd_open(process_root()->pid, 0) : -1;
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

	return !task->tracee.dead && !task->tracee.stopped && !task->tracee.exiting &&
	       !waitid(P_PID, (id_t)task->tracee.tid, &info,
		       WEXITED | WSTOPPED | WNOHANG | WNOWAIT | __WALL) &&
	       !info.si_pid;
}

static void on_tick(int signal)
{
	static volatile sig_atomic_t ticks;

	(void)signal;
	if (++ticks == DEADLINE_TICKS)
		_exit(1);
}

/*
 * The ending writes to files and a terminal that others control, and waits for other processes. So
 * a timer interrupts whichever call blocks, that step is given up, and the rest go on. If even that
 * does not get to the end, the monitor exits, and the kernel kills every task.
 */
static void set_deadline(void)
{
	u64 tick_ms = run_patience_ms();
	struct timeval tick = { (time_t)(tick_ms / 1000), (suseconds_t)(tick_ms % 1000 * 1000) };
	static bool set;

	if (set)
		return;
	set = true;
	sigaction(SIGALRM, &(struct sigaction){ .sa_handler = on_tick }, NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ tick, tick }, NULL);
}

/* Stops its tasks, or with NULL all, until the monitor's loop next runs their fibers. */
void ending_halt(const struct process *process)
{
	unsigned polls = 0;

	FOR_EACH_TASK (task)
		if ((!process || task->process == process) && is_running(task))
			ptrace(PTRACE_INTERRUPT, task->tracee.tid, NULL, NULL);
	FOR_EACH_TASK (task)
		while ((!process || task->process == process) && is_running(task) &&
		       polls++ < FREEZE_POLLS)
			usleep(FREEZE_POLL_US);
}

/* Stops every task for good. */
void ending_freeze(void)
{
	set_deadline();
	ending_halt(NULL);
}

static void steer_to_exit(struct task *task, int status, bool at_call)
{
	struct registers registers;

	if (!registers_get(task->tracee.tid, &registers))
		return;
	at_call &= registers_pc(&registers) == task->tracee.trampoline + TRAMPOLINE_RETURN;
	registers_jump(&registers, task->tracee.trampoline + TRAMPOLINE_RETURN);
	registers_call(&registers, SYS_exit_group, (u64[CALL_ARGS]){ (u64)status });
	if (!at_call)
		registers_rewind(&registers);
	registers_set(task->tracee.tid, &registers);
	ptrace(PTRACE_CONT, task->tracee.tid, NULL, NULL);
}

/* Only the program's own process can give its parent a status. */
static void make_exit(struct process *root, int status)
{
	struct task *task, *ended;
	int report;
	pid_t tid;

	LIST_FOREACH (task, &root->tasks, link)
		if (!task->tracee.dead && registers_get(task->tracee.tid, &task->tracee.now))
			break;
	if (!task)
		return;
	if (!root->has_window) {
		task->tracee.trampoline = registers_pc(&task->tracee.now);
		tracee_write_code(&task->tracee, task->tracee.trampoline,
				  ipmon_code + CODE_TRAMPOLINE, TRAMPOLINE_SIZE);
	}
	signal_set_mask(&task->tracee, ~0UL);
	steer_to_exit(task, status, false);
	while ((tid = (pid_t)TEMP_FAILURE_RETRY(waitpid(-1, &report, __WALL))) > 0) {
		if (!WIFSTOPPED(report) && (ended = task_find(tid)) && ended->process == root)
			break;
		if (tid == task->tracee.tid)
			steer_to_exit(task, status, report >> 16 == PTRACE_EVENT_SECCOMP);
		else if (report >> 16 == PTRACE_EVENT_EXIT)
			ptrace(PTRACE_CONT, tid, NULL, NULL);
	}
}

static void close_run(int wait_status)
{
	set_deadline();
	/* A keeper logs the end of the last generation, unless dmvx ends what outlived it. */
	if (run.launched && !keeper_is_there() &&
	    !(keeper_has_left() && wait_status == run.root_status))
		log_event(run.log, "exit",
			  WIFEXITED(wait_status)
				  ? json_pack("{si}", "status", WEXITSTATUS(wait_status))
				  : json_pack("{si}", "signal", WTERMSIG(wait_status)));
	stats_write();
	observe_write();
	status_stop();
	if (peers_connector())
		connector_stop(peers_connector());
	if (run.recorder && peers_connector())
		run.recorder->end(wait_status);
}

void ending_exit(int status)
{
	struct process *spared = run.role->gives_status ? process_root() : NULL;

	ending_freeze();
	FOR_EACH_TASK (task)
		if (!task->tracee.dead && task->process != spared)
			tgkill(task->process->pid, task->tracee.tid, SIGKILL);
	close_run(status ? W_EXITCODE(status, 0) : run.root_status);
	if (spared)
		make_exit(spared, status);
	_exit(0);
}

static bool is_last_alive(const struct process *last)
{
	FOR_EACH_TASK (task)
		if (task->process != last && !task->tracee.dead)
			return false;
	return true;
}

/*
 * A parent sees a status only once the tracer has reaped the process. If the run ends with it, that
 * is left to the monitor's own exit, by when the log is complete. This holds for a daemon too,
 * since systemd may kill the monitor as soon as it sees that one end.
 */
bool ending_keeps_last(pid_t pid, int status)
{
	const struct task *task = task_find(pid);
	bool is_root = process_root() && pid == process_root()->pid;

	if (is_root)
		run.root_status = status;
	else if (!task || pid != task->process->pid)
		return false;
	if (is_last_alive(is_root ? process_root() : task->process))
		return true;
	if (is_root)
		stats_write();
	return false;
}

static void end_if_done(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
	if (process_next(NULL) || group_next(NULL))
		return;
	close_run(run.root_status);
	_exit(0);
}

/* The leader's run is over when its last process is, and the followers have checked every stream.
 */
void ending_watch(void)
{
	static ev_prepare watcher;

	ev_prepare_init(&watcher, end_if_done);
	ev_prepare_start(run.loop, &watcher);
}

/* Collects what the kernel reports of tasks, and wakes their fibers. */
#include <errno.h>
#include <stdlib.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/slab.h"
#include "monitor/tasks/internal.h"

#define UNCLAIMED_SECONDS 0.05

/*
 * Asking the kernel about any task makes it walk them all, and SIGCHLD names only the first of
 * those that stop together. So among many tasks the monitor asks about that one and those that
 * stopped last, and puts off the walk for long enough that it takes a fixed share of the time.
 * While walks do find others they are not put off, and while they find none it is for longer.
 */
#define FEW_TASKS 32
#define RECENT_MAX 4
#define WALK_SECONDS_PER_TASK 5e-6
#define EAGER_WALKS 4
#define PATIENCE_MAX 4

/* A new task may stop before its parent's call has told the monitor who it is. */
struct early_stop {
	pid_t tid;
	int status;
	LIST_ENTRY(early_stop) link;
};

static struct slab_type early_stop_slabs = SLAB_TYPE(struct early_stop);
static LIST_HEAD(, early_stop) early_stops;
static ev_io watcher;
static ev_timer unclaimed_timer, walk_timer;
static pid_t recent[RECENT_MAX];
static unsigned eager_walks, patience = 1;
static bool walking;

static void note_recent(pid_t tid)
{
	size_t place = 0;

	while (place < RECENT_MAX - 1 && recent[place] != tid)
		place++;
	/* A walk found a task that asking about the recent ones would have missed. */
	if (walking && recent[place] != tid) {
		eager_walks = EAGER_WALKS;
		patience = 1;
	}
	memmove(recent + 1, recent, place * sizeof(*recent));
	recent[0] = tid;
}

static void died(struct task *task, int status)
{
	task->tracee.dead = true;
	task->tracee.running = false;
	if (task->tracee.tid == task->process->pid)
		task->process->status = status;
	task_forget_tid(task);
	fiber_wake(task->tracee.fiber);
}

/* When a thread execs it takes the process's tid, and the main thread goes without a report. */
static struct task *execed(pid_t tid)
{
	unsigned long former = (unsigned long)tid;

	ptrace(PTRACE_GETEVENTMSG, tid, NULL, &former);
	struct task *task = task_find((pid_t)former), *main_thread = task_find(tid);

	if (task && task != main_thread) {
		if (main_thread)
			died(main_thread, 0);
		task_take_tid(task, tid);
	}
	return task;
}

static struct early_stop *early_stop_of(pid_t tid)
{
	struct early_stop *stop;

	LIST_FOREACH (stop, &early_stops, link)
		if (stop->tid == tid)
			break;
	return stop;
}

static bool any_is_cloning(void)
{
	FOR_EACH_TASK (task)
		if (task->tracee.cloning || task->tracee.born)
			return true;
	return false;
}

/* A parent that is killed inside fork never names its child, which no follower has either. */
static void kill_unclaimed(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct early_stop *stop;

	(void)events;
	if (LIST_EMPTY(&early_stops))
		ev_timer_stop(loop, timer);
	else if (!any_is_cloning())
		LIST_FOREACH (stop, &early_stops, link)
			kill(stop->tid, SIGKILL);
}

static void note_stranger(pid_t tid, int status)
{
	struct early_stop *stop = early_stop_of(tid);

	if (stop) {
		LIST_REMOVE(stop, link);
		slab_free(&early_stop_slabs, stop);
	}
	if (!WIFSTOPPED(status))
		return;
	stop = slab_new(&early_stop_slabs);
	*stop = (struct early_stop){ .tid = tid, .status = status };
	LIST_INSERT_HEAD(&early_stops, stop, link);
	if (!ev_is_active(&unclaimed_timer))
		ev_timer_again(tasks.setup.loop, &unclaimed_timer);
}

/* Its tid is reported last. A thread that was killed in the middle of an exec has no other. */
static void process_died(struct process *process, int status)
{
	struct task *task;

	LIST_FOREACH (task, &process->tasks, link)
		if (!task->tracee.dead)
			died(task, status);
}

static void report(pid_t tid, int status)
{
	struct task *task = status >> 16 == PTRACE_EVENT_EXEC ? execed(tid) : task_find(tid);

	if (status >> 16 == PTRACE_EVENT_EXIT) {
		robust_hold(tid);
	} else if (task && !WIFSTOPPED(status) && tid == task->process->pid) {
		process_died(task->process, status);
	} else if (task && !WIFSTOPPED(status)) {
		died(task, status);
	} else if (task) {
		if (!task->tracee.awaits_connector)
			fetch_forget(&task->tracee.fetched);
		task->tracee.status = status;
		task->tracee.stopped = task->tracee.unseen = true;
		fiber_wake(task->tracee.fiber);
	} else {
		note_stranger(tid, status);
	}
}

void reap_adopt(struct task *task)
{
	struct early_stop *stop = early_stop_of(task->tracee.tid);

	note_recent(task->tracee.tid);
	if (stop) {
		LIST_REMOVE(stop, link);
		report(stop->tid, stop->status);
		slab_free(&early_stop_slabs, stop);
	} else if (kill(task->tracee.tid, 0) && errno == ESRCH) {
		died(task, SIGKILL); /* Killed at birth, and already reaped as a stranger. */
	}
}

static bool holds_last(const siginfo_t *info)
{
	int status = info->si_code == CLD_EXITED ? W_EXITCODE(info->si_status, 0) : info->si_status;

	if (info->si_code == CLD_TRAPPED || !tasks.setup.keeps_unreaped ||
	    !tasks.setup.keeps_unreaped(info->si_pid, status))
		return false;
	ev_io_stop(tasks.setup.loop, &watcher);
	report(info->si_pid, status);
	return true;
}

/* Unlike a death, a stop can be taken without being looked at first. */
static bool take_stop(pid_t tid)
{
	siginfo_t info = { 0 };

	if (waitid(P_PID, (id_t)tid, &info, WSTOPPED | WNOHANG | __WALL) || !info.si_pid)
		return false;
	note_recent(tid);
	if (info.si_code == CLD_TRAPPED)
		report(tid, W_STOPCODE(info.si_status));
	return true;
}

/* Deals with one report of that task, or with P_ALL of any. False if there is none to take. */
static bool take_report(idtype_t kind, pid_t tid)
{
	siginfo_t info = { 0 };
	int status;

	if (!ev_is_active(&watcher) ||
	    waitid(kind, (id_t)tid, &info, WEXITED | WNOHANG | WNOWAIT | __WALL) || !info.si_pid ||
	    holds_last(&info))
		return false;
	tid = info.si_pid;
	/* A stop may have turned into a death since; that gets its own look. */
	if (info.si_code == CLD_TRAPPED) {
		take_stop(tid);
	} else if (waitpid(tid, &status, WNOHANG | __WALL) > 0) {
		note_recent(tid);
		report(tid, status);
	}
	return true;
}

static void walk(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)events;
	ev_timer_stop(loop, timer);
	if (eager_walks)
		eager_walks--;
	else if (patience < PATIENCE_MAX)
		patience++;
	for (walking = true; walking;)
		walking = take_report(P_ALL, 0);
}

static void take_recent_reports(void)
{
	pid_t likely[RECENT_MAX];

	memcpy(likely, recent, sizeof(likely));
	for (size_t i = 0; i < RECENT_MAX; i++) {
		const struct task *task = task_find(likely[i]);

		if (task && !task->tracee.stopped)
			take_report(P_PID, likely[i]);
	}
}

static void collect(struct ev_loop *loop, ev_io *io, int events)
{
	struct signalfd_siginfo pending;

	if (read(io->fd, &pending, sizeof(pending)) < 0)
		return;
	if (pending.ssi_code != CLD_TRAPPED || !take_stop((pid_t)pending.ssi_pid))
		take_report(P_PID, (pid_t)pending.ssi_pid);
	if (tasks_count() > FEW_TASKS)
		take_recent_reports();
	if (tasks_count() <= FEW_TASKS || eager_walks) {
		walk(loop, &walk_timer, events);
	} else if (!ev_is_active(&walk_timer)) {
		ev_timer_set(&walk_timer, tasks_count() * patience * WALK_SECONDS_PER_TASK, 0);
		ev_timer_start(loop, &walk_timer);
	}
}

void reap_start(void)
{
	sigset_t child;

	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	ev_io_init(&watcher, collect, signalfd(-1, &child, SFD_NONBLOCK | SFD_CLOEXEC), EV_READ);
	ev_io_start(tasks.setup.loop, &watcher);
	ev_init(&walk_timer, walk);
	ev_timer_init(&unclaimed_timer, kill_unclaimed, 0, UNCLAIMED_SECONDS);
}

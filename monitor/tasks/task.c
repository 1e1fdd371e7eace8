/* The lives of tasks and processes, and finding a task by its tid. */
#include <search.h>
#include <stdlib.h>

#include "base/compare.h"
#include "base/slab.h"
#include "monitor/tasks/internal.h"

struct tasks tasks;

static struct slab_type process_slabs = SLAB_TYPE(struct process);
static struct slab_type task_slabs = SLAB_TYPE(struct task);
static void *by_tid;
static struct count task_count;

void tasks_start(const struct tasks_setup *setup)
{
	tasks.setup = *setup;
	trace_start(&(struct trace_setup){ setup->window, setup->role->takes_signals, watch_signal,
					   failure_unreachable, setup->dying });
}

unsigned tasks_count(void)
{
	return count_read(&task_count);
}

_Static_assert(offsetof(struct task, tracee.tid) == 0, "a tid serves as a key");

struct task *task_find(pid_t tid)
{
	struct task **found = tfind(&tid, &by_tid, compare_u32);

	return found ? *found : NULL;
}

struct task *task_by_leader_tid(pid_t tid)
{
	FOR_EACH_TASK (task)
		if (task->leader_tid == tid && !task->tracee.dead)
			return task;
	return NULL;
}

/* At once when it dies: the kernel may give the number to another. */
void task_forget_tid(struct task *task)
{
	if (task_find(task->tracee.tid) == task)
		tdelete(task, &by_tid, compare_u32);
}

void task_take_tid(struct task *task, pid_t tid)
{
	task_forget_tid(task);
	task->tracee.tid = tid;
	must(tsearch(task, &by_tid, compare_u32));
}

static char *copy_text(const char *text)
{
	return text ? must(strdup(text)) : NULL;
}

struct process *process_create(pid_t pid, const struct process *parent)
{
	struct process *process = slab_new(&process_slabs);

	process->pid = process->leader_pid = pid;
	if (parent) {
		process->has_window = true;
		process->attributes = parent->attributes;
		process->shares_directory = parent->shares_directory;
		process->descriptor_limit = parent->descriptor_limit;
		memcpy(process->limits, parent->limits, sizeof(process->limits));
		process->executable = copy_text(parent->executable);
		process->root = copy_text(parent->root);
	} else {
		tasks.root = process;
	}
	LIST_INSERT_HEAD(&tasks.processes, process, link);
	return process;
}

struct process *process_root(void)
{
	return tasks.root;
}

struct process *process_next(const struct process *process)
{
	return process ? LIST_NEXT(process, link) : LIST_FIRST(&tasks.processes);
}

struct task *task_next(const struct task *task)
{
	struct task *next = task ? LIST_NEXT(task, link) : NULL;

	for (const struct process *process = task ? task->process : NULL;
	     !next && (process = process_next(process));)
		next = LIST_FIRST(&process->tasks);
	return next;
}

void process_release_lender(struct process *process)
{
	if (!process->lender)
		return;
	process->lender->lending = false;
	fiber_wake(process->lender->tracee.fiber);
	process->lender = NULL;
}

void process_doom(struct process *process)
{
	struct task *task;

	if (process->doomed)
		return;
	process->doomed = true;
	LIST_FOREACH (task, &process->tasks, link)
		robust_release(task);
	LIST_FOREACH (task, &process->tasks, link) {
		if (!task->tracee.dead) {
			kill(process->pid, SIGKILL);
			break;
		}
	}
}

void process_destroy(struct process *process)
{
	struct task *task, *next;

	LIST_FOREACH_SAFE (task, &process->tasks, link, next)
		task_destroy(task);
	if (tasks.root == process)
		tasks.root = NULL;
	LIST_REMOVE(process, link);
	free(process->executable);
	free(process->root);
	free(process->image);
	slab_free(&process_slabs, process);
}

struct task *task_create(struct process *process, pid_t tid, void (*body)(void *))
{
	struct task *task = slab_new(&task_slabs);

	task->process = process;
	task->tracee.pid = process->pid;
	task->leader_tid = tid;
	task->seat = (struct seat){ .plan = tasks.setup.plan, .window = tasks.setup.window };
	task->tracee.trampoline = tasks.setup.window + CODE_TRAMPOLINE;
	task->call.seat = &task->seat;
	task->call.row = &rows[ROW_start];
	task_take_tid(task, tid);
	LIST_INSERT_HEAD(&process->tasks, task, link);
	count_up(&task_count);
	count_up(&process->fibers);
	task->tracee.fiber = fiber_start(body, task);
	reap_adopt(task);
	return task;
}

void task_destroy(struct task *task)
{

	if (task->lending)
		FOR_EACH_PROCESS (borrower)
			if (borrower->lender == task)
				borrower->lender = NULL;
	task_end_call(task);
	task_forget_tid(task);
	LIST_REMOVE(task, link);
	count_down(&task_count);
	free(task->filters);
	slab_free(&task_slabs, task);
}

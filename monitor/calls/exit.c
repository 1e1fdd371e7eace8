/* A thread or a process that ends by its own call. */
#include "base/cleanup.h"
#include "monitor/calls/internal.h"

#define POLL_SECONDS 0.0005

bool exit_ends_process(const struct task *task)
{
	const struct task *other;

	if (task->call.row->hook == HOOK_EXIT)
		LIST_FOREACH (other, &task->process->tasks, link)
			if (other != task && !other->tracee.dead && !other->tracee.exiting)
				return false;
	return true;
}

static void lead_exit(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	if (!exit_ends_process(task))
		return;

	task->call.result = task_call(task, task->call.number, task->call.registers);
}

static bool is_zombie(const struct task *task)
{
	AUTO_FCLOSE FILE *status = tracee_open_proc(&task->tracee, "status");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "State:", 6))
			return strchr(line, 'Z');
	return true;
}

/* The thread keeps the turn until it is gone, since the kernel then writes the program's memory. */
static void exit_thread(struct task *task, const Dmvx__Annex *annex)
{
	struct task *other;

	(void)annex;
	robust_release(task);
	task->tracee.exiting = true;
	task->tracee.stopped = false;
	registers_set(task->tracee.tid, &task->tracee.site);
	ptrace(PTRACE_CONT, task->tracee.tid, NULL, NULL);
	/* The main thread's death is not reported while others live. */
	while (task->tracee.tid == task->process->pid && !task->tracee.dead && !is_zombie(task))
		fiber_sleep(POLL_SECONDS);
	while (task->tracee.tid != task->process->pid && !task->tracee.dead)
		fiber_wait();
	LIST_FOREACH (other, &task->process->tasks, link) {
		if (other != task && group_seats(other)) {
			group_leave(task, false);
			break;
		}
	}
	while (!task->tracee.dead)
		fiber_wait();
}

const struct hooks exit_hooks = { .lead = lead_exit, .after = exit_thread };

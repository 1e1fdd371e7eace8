/*
 * The end of threads and processes. However a process of the leader ends, its stream gets one
 * RECORD_DEATH, and the followers' processes are killed when they reach it.
 */

#include "base/cleanup.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/passage.h"
#include "monitor/flow/touches.h"
#include "monitor/mapped/mapped.h"

#define POLL_SECONDS 0.001

static void end_stream(struct task *seated)
{
	const struct casualty *casualty = &seated->process->group->casualty;
	struct task *holder;

	do
		holder = group_inherit_turn(seated);
	while (!casualty->dissents && !flow.setup.role->end_stream(holder));
	/* A follower that has diverged cannot find the stream's end, and is told of it instead. */
	while (casualty->dissents && !casualty->has_ended)
		fiber_sleep(POLL_SECONDS);
	holder->process->group->duties++;
	group_leave(holder, true);
}

static void end_process(struct process *process)
{
	struct task *task;

	LIST_FOREACH (task, &process->tasks, link) {
		if (group_seats(task)) {
			touches_note_death(task);
			end_stream(task);
			break;
		}
	}
	views_leave(process);
	process_release_lender(process);
	process_destroy(process);
}

/* A thread that did not end by itself keeps its slot until its process has been dealt with. */
void death_handle(struct task *task)
{
	struct process *process = task->process;

	passage_abandon(task);
	task_end_call(task);
	task->tracee.fiber = NULL;
	if (!count_down(&process->fibers))
		end_process(process);
	else if (!group_seats(task))
		task_destroy(task);
}

u64 death_count_oom_kills(void)
{
	AUTO_FCLOSE FILE *counters = fopen("/proc/vmstat", "re");
	char line[128];

	while (counters && fgets(line, sizeof(line), counters))
		if (!strncmp(line, "oom_kill ", 9))
			return strtoull(line + 9, NULL, 10);
	return 0;
}

/* The leader's groups. Tasks ask for the turn, and the stream ends where the variant has written.
 */
#include "base/order.h"
#include "monitor/tasks/internal.h"

#define QUIET_TICKS 25

static u64 position(const struct cursors *cursors)
{
	return load_acquire(&cursors->head);
}

static bool claim_turn(struct task *seated)
{
	/* Only a stray write leaves the turn with a task that does not exist. */
	if (group_turn_is_astray(seated->process->group))
		turn_give(&seated->call, seated->seat.task);
	if (turn_ask(&seated->call))
		return true;
	watch_closely(seated->process->group);
	return false;
}

static void pass_turn(struct group *group, struct task *task)
{
	(void)group;
	turn_release(&task->call);
}

static void emptied(struct group *group, const struct process *last)
{
	group->last_pid = last->pid;
	group->last_executable = last->executable ? strdup(last->executable) : NULL;
	group_flush(group);
	group_check_finished(group);
}

static bool look(struct group *group)
{
	struct task *holder = group_holder(group);

	if (turn_is_wanted(group->control) || (holder && holder->tracee.signals.deferred)) {
		group->watch.quiet_ticks = 0;
		watch_probe(group);
	}
	if (++group->watch.quiet_ticks < QUIET_TICKS)
		return true;
	shared_swap(&group->control->watched, 0);
	return turn_is_wanted(group->control);
}

const struct group_role groups_as_leader = {
	.position = position,
	.admit = turn_take,
	.claim_turn = claim_turn,
	.pass_turn = pass_turn,
	.emptied = emptied,
	.look = look,
	.first_probe_after = 1,
	.takes_signals = true,
	.may_kill = true,
};

/* The leader's task gets the turn of a group that it is about to move into. */
#include "base/order.h"
#include "monitor/tasks/internal.h"

#define POLL_SECONDS 0.0005

static bool has_turn(struct group *group, struct call *visitor)
{
	u64 turn = load_acquire(&group->control->turn),
	    own = turn_of(visitor->seat, visitor->seat->task);

	return turn == own ||
	       (turn & TURN_LENT && shared_replace(&group->control->turn, turn, own)) ||
	       turn_ask(visitor);
}

/* Other visitors do not count. A follower knows nothing of them, and has ended a group without. */
static bool has_residents(const struct group *group)
{
	for (u32 slot = 0; slot < group->slots_used; slot++)
		if (group->tasks[slot] && group->tasks[slot]->process->group == group)
			return true;
	return false;
}

void visit_end(struct group *group, u32 slot)
{
	group->tasks[slot] = NULL;
	group->control->tasks = count_down(&group->task_count);
}

/*
 * It waits even if the task dies, because only a holder can safely give its place up. The others
 * may all have left by then.
 */
bool visit_begin(struct task *task, struct group *group, u32 slot)
{
	struct seat seat = group_reserve(group, task, slot);
	struct call visitor = { .seat = &seat };

	while (!has_turn(group, &visitor)) {
		watch_closely(group);
		fiber_sleep(POLL_SECONDS);
	}
	turn_withdraw(&seat);
	if (has_residents(group) && !task->tracee.dead)
		return true;
	visit_end(group, slot);
	if (count_read(&group->task_count))
		turn_release(&visitor);
	else
		tasks.setup.role->emptied(group, task->process);
	return false;
}

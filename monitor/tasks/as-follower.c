/* A follower's groups. The turn goes to whichever task the next record names. */
#include "base/order.h"
#include "monitor/tasks/internal.h"

static u64 position(const struct cursors *cursors)
{
	return load_acquire(&cursors->tail);
}

static bool claim_turn(struct task *seated)
{
	/* Only a stray write leaves the turn with a task that does not exist. */
	if (!group_holder(seated->process->group))
		turn_give(&seated->call, seated->seat.task);
	return false;
}

/* Any waiting task will do: it passes the turn on to the one whose record is next. */
static void pass_turn(struct group *group, struct task *task)
{
	u32 slot = 0;

	while (!group->tasks[slot])
		slot++;
	turn_give(&task->call, slot);
}

static void emptied(struct group *group, const struct process *last)
{
	(void)last;
	peers_send_mark(DMVX__CONTROL__BODY_FINISHED, (Dmvx__Mark){ .stream = group->stream });
	group_destroy(group);
}

/* A task in an endless loop never asks for the record that would end it. */
static bool look(struct group *group)
{
	struct task *task = group_busy_task(group);
	u64 tail = group_position(group);
	struct record front;

	if (task && load_acquire(&group->control->cursors.head) - tail >= sizeof(front)) {
		memcpy(&front, task->seat.ring + tail % RING_SIZE, sizeof(front));
		struct task *named = group->tasks[front.task % SLOT_COUNT];

		if (front.type == RECORD_DEATH && named && named->process == task->process)
			process_doom(task->process);
		else if (front.type == RECORD_ENTRY && front.row == ROW_spin)
			watch_probe(group);
		else if (front.row == ROW_landmark && named == task && !group->watch.pursuit)
			tracee_interrupt(&task->tracee);
	}
	watch_tell_checked(group);
	return group->watch.told < group->watch.attention;
}

const struct group_role groups_as_follower = {
	.position = position,

	.claim_turn = claim_turn,
	.pass_turn = pass_turn,
	.emptied = emptied,
	.look = look,
	.spin_steps_min = SPIN_STEPS_MAX,
};

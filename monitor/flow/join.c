/*
 * Processes that come to share a file's memory must take turns, so the newcomer moves into the
 * group that has the file mapped, just before its call. It can do so only if it is alone in its
 * own.
 *
 * The leader first gets the other group's turn, so that nothing there changes. It then tells the
 * followers, in the old stream, where the new one stands. Each waits until it has got that far, and
 * moves. So every variant's group gains the process at the same place in its stream.
 */
#include "monitor/flow/join.h"

#include "monitor/calls/mappings.h"
#include "monitor/flow/crews.h"
#include "monitor/flow/internal.h"
#include "monitor/mapped/crew.h"

#define POLL_SECONDS 0.0005

static bool is_alone(const struct task *task)
{
	return count_read(&task->process->group->task_count) == 1;
}

static void move(struct task *task, struct group *group, u32 slot)
{
	bool segv_blocked = task->seat.slot->segv_blocked;

	group_leave(task, true);
	group_join(group, task, slot);
	task->seat.slot->segv_blocked = segv_blocked;
	window_remap(task);
}

static void join(struct task *task, struct group *group, u32 slot)
{
	Dmvx__Annex annex = DMVX__ANNEX__INIT;
	Dmvx__Join place = DMVX__JOIN__INIT;

	if (!visit_begin(task, group, slot))
		return;
	place.stream = group->stream;
	place.slot = slot;
	place.position = group_position(group);
	annex.join = &place;
	group_flush(group);
	aside_agree(task, ROW_join, &annex);
	held_send(&task->call);
	/* Even if it has died meanwhile, since the followers' tasks have moved. */
	visit_end(group, slot);
	move(task, group, slot);
}

/* Two processes that map a file at the same moment would each find that nobody else has it. */
static bool is_being_mapped(const struct task *task, u32 file)
{
	FOR_EACH_TASK (other)
		if (other->in_hand.mapped.file == file &&
		    other->process->group != task->process->group)
			return true;
	return false;
}

/* Its process is about to leave or to die. A killed one's stream raises no more alarms. */
static bool is_passing(const struct group *group)
{
	return group->is_left || group->casualty.killed;
}

/* A clone chooses its child's slot before it runs, and takes that only afterwards. */
static bool has_promised_slot(const struct group *group)
{
	const struct task *holder = group_holder(group);

	return holder && !holder->tracee.running && holder->call.row &&
	       holder->call.row->hook == HOOK_CLONE && holder->process->group == group;
}

bool join_group(struct task *task, struct group *group)
{
	s64 slot = group_free_slot(group);

	if (is_passing(group) || has_promised_slot(group)) {
		fiber_sleep(POLL_SECONDS);
		return true;
	}
	if (!is_alone(task) || slot < 0 || group->buffer_fd < 0) {
		notice("%s shares memory with another process, but cannot take turns with it: it "
		       "has threads, or shares other memory already; that may raise a false alarm",
		       task->process->executable);
		return false;
	}
	task->process->group->is_left = true;
	join(task, group, (u32)slot);
	task->process->group->is_left = false;
	return true;
}

/* Returns false once there is nothing more to try. */
static bool try_to_join(struct task *task, struct sharing sharing)
{
	u32 file = sharing.file->number;
	struct group *group = views_elsewhere(task, file, !sharing.writes);
	bool maps_for_writing = sharing.writes && !(task->call.row->flags & ROW_CHANGES);

	if (crew_is_guarded(task->process) && (group || maps_for_writing)) {
		crews_fall_back(task, SHARES_A_FILE);
		return true;
	}
	if (is_being_mapped(task, file)) {
		fiber_sleep(POLL_SECONDS);
		return true;
	}
	if (!group || !join_group(task, group))
		return false;
	crews_note_turns(SHARES_A_FILE);
	return true;
}

void join_sharers(struct task *task)
{
	struct sharing sharing = call_shares(task);

	if (task->call.row->hook == HOOK_CLONE)
		crews_before_fork(task);
	if (!sharing.file)
		return;
	while (!task->tracee.dead && try_to_join(task, sharing))
		;
	if (!(task->call.row->flags & ROW_CHANGES))
		task->in_hand.mapped.file = sharing.file->number;
}

bool join_follow(struct task *task, const struct received *record)
{
	const Dmvx__Join *place = record->annex->join;
	struct group *group;

	if (!place || place->slot >= SLOT_COUNT || !is_alone(task) ||
	    place->stream == task->process->group->stream)
		return false;
	while (!(group = group_find(place->stream)) || group_position(group) < place->position ||
	       group->tasks[place->slot]) {
		if (task->tracee.dead)
			return true;
		fiber_sleep(POLL_SECONDS);
	}
	agreement_answer(task, record);
	move(task, group, place->slot);
	return true;
}

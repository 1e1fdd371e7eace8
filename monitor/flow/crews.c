/*
 * Makes the variants guard and unguard a process's shared memory at the same point of its stream.
 * The leader alone decides, and says so in an aside.
 */
#include "monitor/flow/crews.h"

#include <fcntl.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "engine/touch.h"
#include "monitor/calls/mappings.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/join.h"
#include "monitor/flow/preempt.h"
#include "monitor/mapped/crew.h"
#include "monitor/tasks/files.h"

#define POLL_SECONDS 0.0005
#define DESCRIPTORS_MARGIN 16
#define NO_ROOM "there is no room to map that memory a second time"

static const char *why_none, *why_turns;

void crews_rule_out(const char *why)
{
	why_none = why;
}

const char *crews_why_turns(void)
{
	return why_turns;
}

void crews_note_turns(const char *why)
{
	why_turns = why;
	notice("processes that share writable memory take turns, so together they use one core, "
	       "because %s; replication.shared-memory = free lifts that, if nothing they read "
	       "there reaches a call",
	       why);
}

static void close_crew(struct crew *crew, const char *why)
{
	if (crew->why_closed)
		return;
	crew->why_closed = why;
	store_release(&crew->order->closed, true);
	full_fence();
	crews_note_turns(why);
}

void crews_heard_uneven(u32 stream)
{
	const struct group *group = group_find(stream);
	const struct task *holder = group ? group_holder(group) : NULL;

	if (holder && crew_is_guarded(holder->process))
		close_crew(crew_of(holder->process),
			   "how often they use that memory differs between the variants");
}

static void agree(struct task *task, Dmvx__CrewChange__Step step, const u64 *number)
{
	Dmvx__Annex annex = DMVX__ANNEX__INIT;
	Dmvx__CrewChange change = DMVX__CREW_CHANGE__INIT;

	change.step = step;
	if (number)
		MESSAGE_SET(&change, number, *number);
	annex.crew = &change;
	aside_agree(task, ROW_join, &annex);
}

/*
 * The first process to be unguarded takes a number, so that in a follower too it comes after every
 * touch. The others join its group, where the turn orders them. One that never uses the memory
 * again stays as it is.
 */
static void lead_fall_back(struct task *task, const char *why)
{
	struct crew *crew = crew_of(task->process);
	const struct group *own = task->process->group;
	struct group *common = NULL;

	carry_abandon_search(task);
	close_crew(crew, why);
	crew_wake(&crew->order->holder);
	while (load_acquire(&crew->order->holder) && !task->tracee.dead)
		fiber_sleep(POLL_SECONDS);
	while (!task->tracee.dead && task->process->group == own &&
	       (common = crew_turns_elsewhere(task)) && join_group(task, common))
		;
	if (task->tracee.dead)
		return;
	u64 number = common ? 0 : crew->order->next++;

	crew_offer_turns(task->process);
	agree(task, DMVX__CREW_CHANGE__STEP__UNGUARD, common ? NULL : &number);
	guard_lift(task);
}

/* If the leader seeks a place to stop the task at, it is told what it would be at a call. */
static bool await_next(struct task *task, struct record *next)
{
	follower_recalls(task);
	return stream_await(&task->call, next);
}

/* It stops at a touch, unless that is one which the variant cannot make. */
static void follow_asides(struct task *task, bool skips_touches)
{
	struct record next;

	while (crew_is_guarded(task->process) && await_next(task, &next) &&
	       (next.type == RECORD_TOUCH ? skips_touches
					  : is_aside(&next) || next.type == RECORD_DEATH) &&
	       record_follow_aside(task))
		;
}

/* A follower that comes to the same need waits to be told. */
void crews_fall_back(struct task *task, const char *why)
{
	if (!crew_is_guarded(task->process))
		return;
	if (task->seat.plan->follower)
		follow_asides(task, true);
	else
		lead_fall_back(task, why);
}

/* To fall back, all must fit one group, and the monitor must have kept that group's descriptors. */
static const char *why_no_more_members(const struct crew *crew)
{
	AUTO_CLOSE int next = open("/", O_PATH | O_CLOEXEC);

	if (next < 0 || !is_spare_descriptor(next + DESCRIPTORS_MARGIN, 1))
		return "the monitor is short of descriptors";
	return crew && count_read(&crew->members) >= SLOT_COUNT / 2 ? "there are too many" : NULL;
}

static const char *why_no_new_crew(struct task *task)
{
	const struct crew *crew = crew_of(task->process);

	if (crew && crew->why_closed && count_read(&crew->members) > 1)
		return crew->why_closed;
	if (why_none)
		return why_none;
	const char *obstacle = guard_obstacle(task) ?: why_no_more_members(NULL);

	if (!obstacle && count_read(&task->process->group->task_count) > 1)
		return "their parent has threads, or takes turns already";
	return obstacle;
}

static void start_crew(struct task *task)
{
	const char *why = why_no_new_crew(task);

	if (!why && guard_memory(task, true)) {
		agree(task, DMVX__CREW_CHANGE__STEP__START, NULL);
		return;
	}
	if (crew_is_guarded(task->process))
		guard_lift(task);
	crews_note_turns(why ?: NO_ROOM);
}

static void guard_new_memory(struct task *task)
{
	const struct crew *crew = crew_of(task->process);
	const char *why = crew->why_closed ?: why_no_more_members(crew);

	if (!why && guard_is_complete(task))
		return;
	why = why ?: guard_obstacle(task);
	if (!why && guard_memory(task, false))
		agree(task, DMVX__CREW_CHANGE__STEP__GUARD, NULL);
	else
		lead_fall_back(task, why ?: NO_ROOM);
}

void crews_before_fork(struct task *task)
{
	if (crew_is_guarded(task->process))
		guard_new_memory(task);
	else if (fork_shares_memory(task))
		start_crew(task);
}

/* The leader starts turns anew only once all who took them before have gone, and so must we. */
static bool await_number(struct task *task, u64 number, bool starts_turns)
{
	struct order *order = crew_of(task->process)->order;

	while (load_acquire(&order->next) < number ||
	       (starts_turns && crew_turns_elsewhere(task))) {
		if (task->tracee.dead)
			return false;
		fiber_sleep(POLL_SECONDS);
	}
	crew_wake(touch_pass(order));
	return true;
}

/* That is no divergence, any more than it would be if they took turns. But it is not safe. */
static void tell_uneven(struct task *task)
{
	peers_send_mark(DMVX__CONTROL__BODY_UNEVEN,
			(Dmvx__Mark){ .stream = task->process->group->stream });
}

static bool follow_change(struct task *task, const struct received *record)
{
	const Dmvx__CrewChange *change = record->annex->crew;
	bool starts = change->step == DMVX__CREW_CHANGE__STEP__START;

	if (starts == crew_is_guarded(task->process) ||
	    (starts && count_read(&task->process->group->task_count) > 1))
		return false;
	if (change->has_number && (starts || !await_number(task, change->number, true)))
		return task->tracee.dead;
	agreement_answer(task, record);
	if (change->step == DMVX__CREW_CHANGE__STEP__UNGUARD)
		guard_lift(task);
	else if (!guard_memory(task, starts))
		task_fail(task, "cannot guard shared memory as the leader did");
	return true;
}

bool crews_follow(struct task *task, const struct received *record)
{
	if (record->header.type != RECORD_TOUCH)
		return follow_change(task, record);
	if (!crew_is_guarded(task->process))
		return false;
	tell_uneven(task);
	await_number(task, (u64)record->header.result, false);
	return true;
}

void crews_follow_refusal(struct task *task)
{
	struct record next;

	follow_asides(task, false);
	if (!crew_is_guarded(task->process) || !stream_await(&task->call, &next) ||
	    next.type == RECORD_TOUCH)
		return;
	tell_uneven(task);
	task->process->group->control->touch.unordered = true;
}

/* A follower holds its task still, or runs it to a landmark, as preempt-leader.c asks. */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "engine/host.h"
#include "engine/passing.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/preempt.h"
#include "monitor/flow/touches.h"
#include "monitor/tasks/landmark.h"

#define EXTENSION (50 * MILLISECOND)

struct hold {
	struct pursuit pursuit; /* First, so that the group's pursuit leads here. */
	struct received question;
	bool owes_answer;
	bool has_stayed; /* At the last landmark, because a count said that it was ahead. */
	struct finding finding;
	struct landmark landmark;
};

static struct hold *hold_of(const struct task *task)
{
	struct pursuit *pursuit = task->process->group->watch.pursuit;

	/* A new thread comes to its first event without the turn. */
	return pursuit && pursuit->task == task ? (struct hold *)pursuit : NULL;
}

/* Only a task that stands at a call has no hold. */
void preempt_answer(struct task *task, Dmvx__Verdict *verdict)
{
	static struct finding at_call = { .kind = FINDING_DECLINED };
	struct hold *hold = hold_of(task);

	verdict->has_finding = task->call.decoded.row == ROW_landmark;
	verdict->finding = (ProtobufCBinaryData){ sizeof(struct finding),
						  (u8 *)(hold ? &hold->finding : &at_call) };
}

static void answer(struct task *task, const struct received *question)
{
	struct call own = task->call;

	tether_cut(task);
	carry_name_pseudo(task, ROW_landmark, 0);
	agreement_answer(task, question);
	watch_tell_checked(task->process->group);
	task->call = own;
}

/* The leader has gone on without an answer, as it does in a replay or while the link is down. */
static void raise_passed(struct task *task)
{
	AUTO_FREE char *place = watch_describe(task);

	task_abort(task, STATUS_LOST, "cannot find the point at which the leader stopped %s",
		   place);
}

void follower_abandons(struct task *task)
{
	struct hold *hold = hold_of(task);

	if (!hold)
		return;
	pursuit_end(&hold->pursuit);
	if (hold->owes_answer)
		answer(task, &hold->question);
}

bool follower_recalls(struct task *task)
{
	struct received received;
	struct record front;

	follower_abandons(task);
	while (stream_await(&task->call, &front)) {
		if (front.row == ROW_preempted && task->call.decoded.row != ROW_preempted)
			raise_passed(task);
		if (front.row != ROW_landmark &&
		    !(front.row == ROW_library && loader_ignores_libraries(task)))
			return front.row == ROW_recalled;
		if (record_receive(task, &received) && front.row == ROW_landmark)
			answer(task, &received);
	}
	return false;
}

/* ROW_unknown if the stream holds no more yet. Held output may ask for a confirmation first. */
static u16 next_row(struct task *task)
{
	const struct record *front = passing_front(&task->seat);

	for (unsigned i = 0; i < SLOT_COUNT && front && front->type == RECORD_CONFIRM; i++) {
		stream_consume(&task->call, sizeof(*front));
		host_nudge(&task->call);
		front = passing_front(&task->seat);
	}
	return front ? front->row : ROW_unknown;
}

/* The task keeps the turn while it waits, whoever's record comes next: it is not at a call. */
static bool await_landmark(struct task *task)
{
	bool confirms = true;

	for (unsigned i = 0; i < SLOT_COUNT && confirms; i++) {
		const struct record *front = (const void *)stream_peek(&task->call, sizeof(*front));

		confirms = front && front->type == RECORD_CONFIRM && next_row(task) == ROW_unknown;
	}
	return passing_landmark_is_next(&task->seat);
}

static u64 more_time(struct pursuit *pursuit)
{
	bool timed_out = pursuit->task->process->group->progress.timed_out;

	return next_row(pursuit->task) == ROW_preempted && !timed_out ? EXTENSION : 0;
}

/* A count that says "ahead" twice running is an inner loop's, which the leader has begun anew. */
static struct finding run_to_landmark(struct hold *hold)
{
	struct finding finding =
		landmark_seek(&hold->pursuit, &hold->landmark, !hold->has_stayed, more_time);

	hold->has_stayed = finding.kind == FINDING_AHEAD;
	return finding;
}

/* If the leader has not waited, and has given this landmark up, a later one must not be overrun. */
static struct finding seek(struct hold *hold)
{
	const ProtobufCBinaryData *bytes = &hold->question.annex->landmark;
	u16 next = next_row(hold->pursuit.task);

	/* It runs another build, which has other instructions. */
	if (loader_ignores_libraries(hold->pursuit.task))
		return (struct finding){ .kind = FINDING_DECLINED };
	if (!hold->question.annex->has_landmark)
		return (struct finding){ .kind = FINDING_FOUND };
	if (bytes->len == sizeof(hold->landmark))
		memcpy(&hold->landmark, bytes->data, bytes->len);
	if (bytes->len != sizeof(hold->landmark) || !landmark_is_valid(&hold->landmark))
		task_diverge(hold->pursuit.task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "the leader's stream holds a malformed landmark");
	else if (next == ROW_unknown || next == ROW_preempted)
		return run_to_landmark(hold);
	return (struct finding){ .kind = FINDING_MISSED };
}

static void answer_questions(struct hold *hold)
{
	struct task *task = hold->pursuit.task;

	do {
		task_end_call(task);
		if (!record_receive(task, &hold->question))
			return;
		hold->owes_answer = true;
		hold->finding = seek(hold);
		if (hold->pursuit.is_over)
			return;
		hold->owes_answer = false;
		tracee_park(&task->tracee);
		answer(task, &hold->question);
	} while (hold->finding.kind != FINDING_DECLINED && await_landmark(task));
}

/* A signal can be injected only at the stop that the task is in now. */
static void enter_handler(struct tracee *tracee)
{
	registers_set(tracee->tid, &tracee->site);
	tracee_step(tracee, tracee->signals.inject);
	tracee->signals.inject = 0;
	tracee->site = tracee->now;
}

bool follower_preempts(struct task *task)
{
	struct tracee *tracee = &task->tracee;
	struct group *group = task->process->group;

	if (!group || group_holder(group) != task || !passing_landmark_is_next(&task->seat) ||
	    tracee->at_call || load_acquire(&task->seat.slot->in_call) ||
	    !touches_allow_probe(task) || !trap_can_start(tracee))
		return false;
	if (tracee->signals.inject)
		enter_handler(tracee);
	AUTO_FREE struct hold *hold = must(calloc(1, sizeof(*hold)));

	hold->pursuit = (struct pursuit){ .task = task, .carry = carry_stop };
	tether_cut(task);
	tracee_park(tracee);
	pursuit_begin(&hold->pursuit);
	answer_questions(hold);
	bool has_called = hold->pursuit.is_over;

	pursuit_end(&hold->pursuit);
	if (has_called || tracee->dead || next_row(task) != ROW_preempted)
		return true;
	if (hold->finding.kind != FINDING_FOUND)
		raise_passed(task);
	if (hold->landmark.tethers)
		tether_tie(task);
	carry_pseudo(task, ROW_preempted, 0);
	return true;
}

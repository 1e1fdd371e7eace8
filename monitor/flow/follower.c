/* A follower's monitor carries a call. */
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/calls/directory.h"
#include "monitor/flow/clone3.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/leeway.h"

/* More than the longest output takes. The rest are forged, and must not keep the monitor here. */
#define PIECES_MAX 16384

static void deliver(struct task *task, const struct received *record, bool after_call)
{
	const ProtobufCBinaryData *bytes = &record->annex->siginfo;
	siginfo_t info = { 0 };

	if (record->header.type == RECORD_SIGNAL && bytes->len == sizeof(info))
		memcpy(&info, bytes->data, sizeof(info));
	if (info.si_signo < 1 || info.si_signo >= NSIG) {
		mismatch_raise(task, OUTCOME_UNFIT, record, NULL);
		return;
	}
	siginfo_import(&task->call, &info);
	signal_deliver(task, &info, after_call);
}

static void follower_signal(struct task *task)
{
	struct received record;

	if (record_receive(task, &record))
		deliver(task, &record, true);
}

static bool proposal_matches(struct task *task, const Dmvx__Annex *annex)
{
	const struct hooks *hooks = hooks_of(&task->call);

	return directory_matches(task, annex) && (!hooks->matches || hooks->matches(task, annex));
}

/* False if the task has died, as it does if they differ. */
static bool matches(struct task *task, struct received *record)
{
	u8 type = record->header.type;
	enum outcome outcome = OUTCOME_OTHER_CALL;
	struct data theirs = { .kept_position = -1 };

	if (type == RECORD_CALL || type == RECORD_ENTRY || type == RECORD_OFFER)
		outcome = leeway_check(task, record, &theirs);
	if (outcome == OUTCOME_SAME && type == RECORD_ENTRY &&
	    !proposal_matches(task, record->annex))
		outcome = OUTCOME_OTHER_ARGUMENT;
	if (outcome != OUTCOME_SAME && tracee_answers(&task->tracee))
		mismatch_raise(task, outcome, record, &theirs);
	if (task->tracee.dead)
		return false;
	/* Passing a held write's record confirms it, so that is left until it has matched. */
	if (record->header.flags & RECORD_QUEUED)
		store_release(&task->seat.control->cursors.tail,
			      record->position + ROUND_UP(record->header.size, RECORD_ALIGN));
	watch_tell_checked(task->process->group);
	return true;
}

/* Checks the offers or the further pieces of a call, and leaves the record that follows them. */
static bool receive_past(struct task *task, struct received *record, enum record_type type)
{
	for (unsigned count = 0; record_receive(task, record); count++) {
		if (record->header.row == ROW_library && loader_ignores_libraries(task))
			continue;
		if (record->header.type != type ||
		    (type == RECORD_ENTRY &&
		     !(record->header.flags & RECORD_PIECE && data_is_compared(&task->call))))
			return true;
		if (count >= PIECES_MAX)
			mismatch_raise(task, OUTCOME_UNFIT, record, NULL);
		if (!matches(task, record))
			break;
		if (type == RECORD_ENTRY)
			agreement_answer(task, record);
	}
	return false;
}

/* Leaves "record" as the one with the results. False if the task has died. */
static bool check(struct task *task, struct received *record)
{
	u8 type = record->header.type;

	if (!matches(task, record))
		return false;
	/* A call that this host must approve may succeed only if it was asked, and said yes. */
	bool may_succeed = type == RECORD_CALL ? !hooks_of(&task->call)->consider
					       : agreement_answer(task, record);

	if (type == RECORD_ENTRY && !receive_past(task, record, RECORD_ENTRY))
		return false;
	bool fits = (type != RECORD_ENTRY || record->header.type == RECORD_RESULT) &&
		    record->header.row == task->call.decoded.row &&
		    (may_succeed || (is_error(record->header.result) &&
				     !(record->header.flags & RECORD_PREDICTED)));

	if (!fits)
		mismatch_raise(task, OUTCOME_UNFIT, record, NULL);
	return fits;
}

static void replay(struct task *task, struct received *record)
{
	struct data wanted;
	enum outcome outcome = follow_replay(&task->call, &record->header, &record->body, &wanted);

	if (outcome == OUTCOME_MISS && miss_recover(task, &wanted))
		return;
	if (outcome != OUTCOME_SAME && tracee_answers(&task->tracee))
		mismatch_raise(task, OUTCOME_UNFIT, record, NULL);
}

static void follower_carry(struct task *task)
{
	struct call *call = &task->call;
	struct received record;

	clone3_translate(task);
	const struct hooks *hooks = hooks_of(call);

	task_encode_call(task);
	if (!receive_past(task, &record, RECORD_OFFER))
		return;
	if (record.header.type == RECORD_SIGNAL) {
		deliver(task, &record, false);
		return;
	}
	if (!check(task, &record))
		return;
	leeway_replay(task, &record, replay);
	follow_remember(call);
	if (!task->tracee.dead)
		watch_tell_checked(task->process->group);
	if (hooks->follow && !is_error(call->result))
		hooks->follow(task, record.annex);
	call_finish(call);
	if (hooks->after && !is_error(call->result))
		hooks->after(task, record.annex);
	if (hooks->after_follow && !is_error(call->result))
		hooks->after_follow(task, record.annex);
	if (task->tracee.dead)
		return;
	if (call->flags & RECORD_SIGNAL_FOLLOWS)
		follower_signal(task);
	else
		tracee_return(&task->tracee, call->result);
}

/* A follower can send no signal, but it can use up memory until the kernel kills it. */
static void raise_killed(struct task *task)
{
	AUTO_FREE char *reason = text_format("had its process %d killed", task->process->pid);
	struct failure failure = failure_own(task, STATUS_LOST, reason);

	failure.by_variant = death_count_oom_kills() != flow.oom_kills;
	task_raise(task, &failure);
}

static bool match_death(struct task *holder)
{
	struct process *process = holder->process;
	struct record record;

	if (!process->doomed && WTERMSIG(process->status) == SIGKILL) {
		raise_killed(holder);
		return true;
	}
	const u8 *front = stream_peek(&holder->call, sizeof(record));

	if (!front)
		return false;
	memcpy(&record, front, sizeof(record));
	if (record.type != RECORD_CONFIRM && record.task != holder->seat.task) {
		turn_give(&holder->call, record.task);
		return false;
	}
	if (record.type == RECORD_DEATH)
		stream_consume(&holder->call, sizeof(record));
	else
		task_diverge(holder, DMVX__DIVERGENCE__KIND__SIGNAL,
			     "the follower's process died, and the leader's went on");
	return true;
}

/* Another thread may add a filter while the call blocks, and ipmon hand it over only after that. */
static bool was_made(struct task *task)
{
	struct record next;

	return stream_await(&task->call, &next) && next.row == task->call.decoded.row;
}

const struct flow_role flow_as_follower = {
	.was_made = was_made,
	.carry = follower_carry,
	.finish_with_signal = follower_signal,
	.end_stream = match_death,
};

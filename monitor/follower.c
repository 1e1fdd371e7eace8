/* A follower's monitor carries a call. */
#include "monitor/carry.h"

static void deliver(struct task *task, const struct received *record, bool after_call)
{
	const ProtobufCBinaryData *bytes = &record->annex->siginfo;
	siginfo_t info;

	if (record->header.type != RECORD_SIGNAL || bytes->len != sizeof(info))
		diverge(task, OUTCOME_UNFIT, record, NULL);
	memcpy(&info, bytes->data, sizeof(info));
	if (info.si_signo < 1 || info.si_signo >= NSIG)
		diverge(task, OUTCOME_UNFIT, record, NULL);
	siginfo_import(&task->call, &info);
	signal_deliver(task, &info, after_call);
}

void follower_signal(struct task *task)
{
	struct received record;

	if (record_receive(task, &record))
		deliver(task, &record, true);
}

/* Leaves "record" as the one with the results. False if the task has died. */
static bool check(struct task *task, struct received *record)
{
	u8 type = record->header.type;
	enum outcome outcome = OUTCOME_OTHER_CALL;
	struct data theirs = { .kept_position = -1 };

	if (type == RECORD_CALL || type == RECORD_ENTRY)
		outcome = follow_check(&task->call, &record->header, &record->body, &theirs);
	if (outcome != OUTCOME_SAME && task_answers(task))
		diverge(task, outcome, record, &theirs);
	if (task->dead)
		return false;
	/* What this host has a say in cannot succeed unasked, or against its answer. */
	bool may_succeed = type == RECORD_CALL ? !hooks_of(&task->call)->consider
					       : agreement_answer(task, record);

	if (type == RECORD_ENTRY && !record_receive(task, record))
		return false;
	if ((type == RECORD_ENTRY && record->header.type != RECORD_RESULT) ||
	    record->header.row != task->call.decoded.row ||
	    !(may_succeed ||
	      (is_error(record->header.result) && !(record->header.flags & RECORD_PREDICTED))))
		diverge(task, OUTCOME_UNFIT, record, NULL);
	return true;
}

static void replay(struct task *task, struct received *record)
{
	struct data wanted;
	enum outcome outcome = follow_replay(&task->call, &record->header, &record->body, &wanted);

	if (outcome == OUTCOME_MISS && cache_fetch(task, &wanted))
		return;
	if (outcome != OUTCOME_SAME && task_answers(task))
		diverge(task, OUTCOME_UNFIT, record, NULL);
}

void follower_carry(struct task *task)
{
	struct call *call = &task->call;
	const struct hooks *hooks = hooks_of(call);
	struct received record;

	carry_encode(task);
	if (!record_receive(task, &record))
		return;
	if (record.header.type == RECORD_SIGNAL) {
		deliver(task, &record, false);
		return;
	}
	if (!check(task, &record))
		return;
	replay(task, &record);
	follow_remember(call);
	if (hooks->follow && !is_error(call->result))
		hooks->follow(task, record.annex);
	call_finish(call);
	if (hooks->after && !is_error(call->result))
		hooks->after(task, record.annex);
	if (task->dead)
		return;
	if (call->flags & RECORD_SIGNAL_FOLLOWS)
		follower_signal(task);
	else
		carry_return(task, call->result);
}

#include "monitor/flow/leeway.h"

#include "monitor/flow/lengths.h"

enum outcome leeway_check(struct task *task, struct received *record, struct data *theirs)
{
	struct call *call = &task->call;
	enum outcome outcome = follow_check(call, &record->header, &record->body, theirs);

	if (outcome == OUTCOME_OTHER_ARGUMENT && call->flags & RECORD_UNCHECKED &&
	    call_puts_out(call) && lengths_alone_differ(task, record))
		return OUTCOME_SAME;
	return outcome;
}

void leeway_replay(struct task *task, struct received *record,
		   void (*replay)(struct task *, struct received *))
{
	struct call *call = &task->call;

	replay(task, record);
	if (task->in_hand.is_resized && call->result >= 0)
		call->result = (s64)lengths_convert((u64)call->result, task->in_hand.leaders_bulk,
						    call->bulk);
	task->in_hand.is_resized = false;
}

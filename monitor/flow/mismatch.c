/* Describes both sides of a call that does not match its record, and raises that. */
#include "monitor/flow/internal.h"
#include "report/side.h"

static Dmvx__Divergence__Kind kind_of(enum outcome outcome, u32 leaders_row, u32 own_row)
{
	if (leaders_row == ROW_fault || own_row == ROW_fault)
		return DMVX__DIVERGENCE__KIND__SIGNAL;
	if (outcome == OUTCOME_OTHER_CALL)
		return DMVX__DIVERGENCE__KIND__CALL;
	return outcome == OUTCOME_OTHER_DATA ? DMVX__DIVERGENCE__KIND__DATA
					     : DMVX__DIVERGENCE__KIND__ARGUMENT;
}

void mismatch_raise(struct task *task, enum outcome outcome, const struct received *record,
		    const struct data *theirs)
{
	Dmvx__Side leader = DMVX__SIDE__INIT, follower = DMVX__SIDE__INIT;

	const struct record *header = &record->header;
	struct call *call = &task->call;
	struct failure failure = failure_diverged(
		task->process->group, task, kind_of(outcome, header->row, call->decoded.row), NULL);
	Dmvx__Divergence *divergence = &failure.divergence;
	const char *library = header->row == ROW_library && record->annex->executable
				      ? record->annex->executable->path
				      : NULL;

	if (library && (!program_has_started() || access(library, R_OK))) {
		task_abort(task, STATUS_LOST, "cannot load %s; install it there too", library);
		return;
	}
	failure.position = record->position;
	divergence->took_effect = header->type != RECORD_ENTRY && !(header->flags & RECORD_QUEUED);
	MESSAGE_SET(divergence, moved_on, header->type != RECORD_ENTRY);
	divergence->leader = &leader;
	divergence->follower = &follower;
	if (outcome == OUTCOME_UNFIT)
		divergence->detail = "the leader's results do not fit the follower's arguments";
	side_set_call(&leader, header->row, record->bytes + sizeof(*header),
		      smaller(header->entry_size, header->size - sizeof(*header)));
	side_set_call(&follower, call->decoded.row, call->entry.start, call->entry.size);
	if (theirs && theirs->size && data_is_compared(call)) {
		bool whole = outcome != OUTCOME_OTHER_DATA || header->type == RECORD_ENTRY;
		struct data own = whole ? data_offered(call) : data_taken(call);

		side_set_data(&follower, own.bytes, own.size);
		side_set_data(&leader, theirs->bytes, theirs->size);
		if (theirs->kept_position >= 0)
			MESSAGE_SET(divergence, kept_position, (u64)theirs->kept_position);
		side_trim_data(&leader, &follower, KEPT_MAX);
	}
	task_raise(task, &failure);
}

/* Describes both sides of a call that does not match its record, and raises that. */
#include "engine/offer.h"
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

/*
 * The library that the leader is loading, if the follower's loader looked for one at the same point
 * and this host lacks it. A follower that is doing anything else has diverged.
 */
static const char *missing_library(const struct task *task, const struct received *record)
{
	const Dmvx__Executable *file =
		record->header.row == ROW_library ? record->annex->executable : NULL;
	u64 looked_at = task->process->group->not_found_at;

	if (!file || !file->path || !program_has_started())
		return file ? file->path : NULL;
	/* A confirmation of held output may lie between the two. */
	return looked_at && record->position - (looked_at - 1) <= sizeof(struct record) &&
			       access(file->path, R_OK)
		       ? file->path
		       : NULL;
}

static void add_outputs(struct call *call, const struct record *header, const struct data *theirs,
			bool whole, Dmvx__Divergence *divergence)
{
	struct data own =
		whole && header->type == RECORD_CALL
			? data_offered(call)
			: follow_own_data(call, header, whole ? OFFER_DATA_MAX : theirs->size);

	side_set_data(divergence->follower, own.bytes, own.size);
	side_set_data(divergence->leader, theirs->bytes, theirs->size);
	if (theirs->kept_position >= 0)
		MESSAGE_SET(divergence, kept_position, (u64)theirs->kept_position);
	side_trim_data(divergence->leader, divergence->follower, KEPT_MAX);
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
	const char *library = missing_library(task, record);

	if (library) {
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
	if (theirs && theirs->size && data_is_compared(call))
		add_outputs(call, header, theirs, outcome != OUTCOME_OTHER_DATA, divergence);
	task_raise(task, &failure);
}

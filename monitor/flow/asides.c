/*
 * Asides: lockstep entries that are no call of the program's. Only the leader knows which file a
 * descriptor leads to, so it alone decides when one is due, and puts it before the record of the
 * task's call. A follower's task stands at that same call by then, and its monitor deals with
 * the aside and goes on waiting for the record. It treats a touch that its task has left out
 * in the same way.
 */
#include "monitor/flow/crews.h"
#include "monitor/flow/departures.h"
#include "monitor/flow/internal.h"

/* Returns the task's own call, for the caller to put back. */
static struct call step_aside(struct task *task, u16 row)
{
	struct call own = task->call;

	task->call = (struct call){
		.seat = &task->seat,
		.row = &rows[row],
		.decoded = { .row = row, .from = { -1, -1, -1, -1, -1, -1 } },
	};
	return own;
}

void aside_agree(struct task *task, enum row_number row, const Dmvx__Annex *annex)
{
	struct call own = step_aside(task, (u16)row);
	struct writer out = record_start(task, 0, annex);

	record_finish(task, &out, RECORD_ENTRY, 0, annex);
	flow.counters.lockstep++;
	flow.counters.lockstep_by_row[row]++;
	agreement_await(task, &out);
	task->call = own;
}

bool is_aside(const struct record *header)
{
	return header->type == RECORD_TOUCH ||
	       (header->type == RECORD_ENTRY &&
		(header->row == ROW_mapped_stores || header->row == ROW_join ||
		 header->row == ROW_departure));
}

static bool follow_entry(struct task *task, const struct received *record)
{
	switch (record->header.row) {
	case ROW_departure:
		return departures_follow(task, record);
	case ROW_join:
		return record->annex->crew ? crews_follow(task, record) : join_follow(task, record);
	default:
		return stores_follow(task, record);
	}
}

bool aside_follow(struct task *task, const struct received *record)
{
	if (record->header.type == RECORD_TOUCH)
		return crews_follow(task, record);
	struct call own = step_aside(task, record->header.row);
	bool fits = follow_entry(task, record);

	task->call = own;
	return fits;
}

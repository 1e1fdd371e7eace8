/* A follower's side of a call: checking it against the leader's record, and replaying that. */
#include <sys/syscall.h>

#include "engine/host.h"
#include "engine/offer.h"
#include "engine/voucher.h"

/* The part of this variant's output that the record is about. */
struct data follow_own_data(struct call *call, const struct record *record, u64 leaders_size)
{
	u64 offset = (u64)record->result;

	if (record->type == RECORD_OFFER)
		return data_part(call, NULL, offset, leaders_size);
	if (record->type == RECORD_ENTRY && record->flags & RECORD_PIECE)
		return data_part(call, host_scratch(call, OFFER_DATA_MAX), offset, leaders_size);
	return record->type == RECORD_ENTRY ? data_offered(call) : data_taken(call);
}

/* Whoever needs it has channel_get_place(). */
static void pass_place(const struct record *record, struct reader *body)
{
	if (record->duct)
		get_bytes(body, sizeof(struct place));
}

/* Compares a call, an entry or an offer. A failure changes nothing, so it can be repeated. */
enum outcome follow_check(struct call *call, const struct record *record, struct reader *body,
			  struct data *theirs)
{
	const struct plan *plan = call->seat->plan;
	bool lockstep = record->type == RECORD_ENTRY;

	*theirs = (struct data){ .kept_position = -1 };
	if (record->row != call->decoded.row)
		return OUTCOME_OTHER_CALL;
	if (record->flags & RECORD_UNCHECKED && !plan->has_unchecked)
		return OUTCOME_UNFIT;
	call->flags = record->flags;
	call->result = record->result;
	if (!lockstep && (plan->relaxed || record->flags & RECORD_OFFERED))
		return OUTCOME_SAME;

	const u8 *entry = get_bytes(body, record->entry_size);

	pass_place(record, body);
	if (entry && data_is_compared(call))
		*theirs = data_get(body, lockstep);
	if (!entry || record->entry_size != call->entry.size ||
	    memcmp(entry, call->entry.start, call->entry.size) != 0)
		return OUTCOME_OTHER_ARGUMENT;
	if (!data_is_compared(call))
		return OUTCOME_SAME;

	struct data own = follow_own_data(call, record, theirs->size);

	if (body->failed || !data_matches(theirs, &own, plan->secret))
		return OUTCOME_OTHER_DATA;
	if (record->flags & RECORD_QUEUED)
		voucher_extend(call, &own);
	data_release(call, theirs);
	return OUTCOME_SAME;
}

static enum outcome read_local(struct call *call, struct reader *body, struct data *wanted)
{
	u64 offset = (u64)get_number(body);

	*wanted = data_get(body, false);
	if (body->failed || !wanted->digest || wanted->size > smaller(call->bulk, KEPT_MAX))
		return OUTCOME_UNFIT;
	if (!(call->file.flags & FILE_REAL))
		return OUTCOME_MISS;

	/* Into scratch space, so that the program never holds a stale byte. */
	u64 registers[CALL_ARGS] = { (u64)call->file.real, call->seat->window + WINDOW_KEPT,
				     wanted->size, offset };
	struct data own = { .size = (u64)host_execute(call, SYS_pread64, registers),
			    .bytes = call->seat->kept };

	if (!data_matches(wanted, &own, call->seat->plan->secret))
		return OUTCOME_MISS;
	if (!host_write(call, argument(call, 1), own.bytes, own.size))
		return OUTCOME_UNFIT;
	data_release(call, wanted);
	return OUTCOME_SAME;
}

/* If this fails, reading it back is a miss. */
static enum outcome write_mirror(struct call *call, struct reader *body)
{
	u64 offset = (u64)get_number(body);

	if (body->failed || (u64)call->result > KEPT_MAX ||
	    ((u64)call->result > call->bulk && !(call->flags & RECORD_UNCHECKED)))
		return OUTCOME_UNFIT;
	if (call->file.flags & FILE_MIRROR && call->file.flags & FILE_REAL)
		host_execute(call, SYS_pwrite64,
			     (u64[CALL_ARGS]){ (u64)call->file.real,
					       call->seat->window + WINDOW_KEPT,
					       data_taken(call).size, offset });
	return OUTCOME_SAME;
}

/* Gives the call the results in a RECORD_CALL or a RECORD_RESULT. */
enum outcome follow_replay(struct call *call, const struct record *record, struct reader *body,
			   struct data *wanted)
{
	u8 hook = call->row->hook;

	call->flags = record->flags;
	call->result = call->flags & RECORD_PREDICTED ? predict_result(call) : record->result;
	if (record->type == RECORD_RESULT || record->flags & RECORD_OFFERED)
		pass_place(record, body);
	if (call->flags & RECORD_LOCAL && (hook == HOOK_READ || hook == HOOK_PREAD))
		return read_local(call, body, wanted);
	if (call->flags & RECORD_LOCAL && (hook == HOOK_WRITE || hook == HOOK_PWRITE))
		return write_mirror(call, body);
	/* Whatever the leader says, a follower opens only what its own path and trees allow. */
	if (call->flags & RECORD_LOCAL && !call->in_local_tree)
		return OUTCOME_UNFIT;
	if (call->row->executor == BY_ALL && hook < HOOK_FIRST_MONITOR &&
	    call->result != -ERESTARTNOINTR &&
	    call->seat->plan->route[call->decoded.row] != ROUTE_DENIED)
		host_execute(call, call->number, call->registers);
	return result_replay(call, body) ? OUTCOME_SAME : OUTCOME_UNFIT;
}

/* For the report, should a later call differ. */
void follow_remember(const struct call *call)
{
	struct control *control = call->seat->control;
	u8 kind = call->row->args[0].kind;
	bool is_plain = kind != ARG_NONE && kind < ARG_ADDRESS;

	control->history[control->history_count++ % HISTORY_LENGTH] = (struct past_call){
		.row = call->decoded.row,
		.first_argument = is_plain ? (s32)argument(call, 0) : 0,
		.result = call->result,
	};
}

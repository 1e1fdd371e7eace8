#include "monitor/flow/leeway.h"

#include <fcntl.h>

#include "engine/arguments.h"
#include "engine/offer.h"
#include "monitor/calls/filters.h"
#include "monitor/flow/lengths.h"
#include "monitor/flow/own-reads.h"
#include "monitor/flow/overlays.h"
#include "monitor/tasks/board.h"

static bool get_place(const struct received *record, struct place *place)
{
	struct reader body = { .at = record->bytes + sizeof(record->header),
			       .left = record->header.size - sizeof(record->header) };

	return record->header.duct && channel_get_place(&record->header, body, place);
}

/* Each message of a sendmmsg has a position of its own. */
static bool keep_messages(struct task *task, u16 duct, struct place place, struct data own)
{
	struct call *call = &task->call;

	for (u64 i = 0; i < argument_messages(call, &call->row->args[1]); i++, place.position++) {
		struct data message = { .size = own_reads_room(task, i), .bytes = own.bytes };

		if (message.size > own.size || !overlays_note_write(duct, &place, 1, &message))
			return false;
		own.bytes += message.size;
		own.size -= message.size;
	}
	return true;
}

/* Only a record that holds all of a write can stand for bytes of another length, or a datagram. */
static bool keep_own_bytes(struct task *task, const struct record *header,
			   const struct place *place, u64 leaders_size)
{
	struct call *call = &task->call;
	bool is_resized = task->in_hand.is_resized;
	bool is_whole = !header->result &&
			leaders_size == (is_resized ? task->in_hand.leaders_bulk : call->bulk);
	struct data own =
		is_resized ? data_offered(call) : follow_own_data(call, header, leaders_size);

	if (own.size != (is_resized ? call->bulk : leaders_size) ||
	    (!is_whole && (is_resized || place->kind == DUCT_MESSAGES)))
		return false;
	if (place->kind != DUCT_MESSAGES)
		return leaders_size && overlays_note_write(header->duct, place, leaders_size, &own);
	return channel_call_has_messages(call) ? keep_messages(task, header->duct, *place, own)
					       : overlays_note_write(header->duct, place, 1, &own);
}

/* For an offer or an entry. False if the bytes differ and cannot be kept. */
static bool note_write(struct task *task, const struct record *header, struct place place,
		       u64 leaders_size, bool differs)
{
	if (place.kind != DUCT_MESSAGES)
		place.position += smaller((u64)header->result, TRANSFER_MAX);
	if (!overlays_await(task, header->duct, &place) ||
	    !(differs ? keep_own_bytes(task, header, &place, leaders_size)
		      : overlays_note_write(header->duct, &place, leaders_size, NULL)))
		return false;
	task->in_hand.kept_bytes |= differs;
	overlays_note_checked(header->duct, &place);
	return true;
}

static enum outcome check_write(struct task *task, const struct received *record,
				const struct place *place, const struct data *theirs,
				enum outcome outcome)
{
	bool differs = outcome != OUTCOME_SAME;

	if (differs && !(outcome == OUTCOME_OTHER_DATA ||
			 (outcome == OUTCOME_OTHER_ARGUMENT && place->kind != DUCT_FILE &&
			  lengths_alone_differ(task, record))))
		return outcome;
	/* A call's own record shows the output again if other threads ran while it was blocked. */
	if (place->ticket && record->header.type == RECORD_CALL) {
		if (differs && !task->in_hand.kept_bytes)
			return outcome;
	} else if (place->ticket &&
		   !note_write(task, &record->header, *place, theirs->size, differs)) {
		return differs ? outcome : OUTCOME_UNFIT;
	}
	data_release(&task->call, theirs);
	return OUTCOME_SAME;
}

/*
 * The kernel uses one bit of F_SETFD's argument, and Perl passes the address of an empty string for
 * none. The entry keeps the other bits, because stored recordings have them.
 */
static bool sets_same_flag(const struct call *call, struct reader leaders)
{
	return get_number(&leaders) == (s32)argument(call, 0) && get_number(&leaders) == F_SETFD &&
	       !(((u64)get_number(&leaders) ^ argument(call, 2)) & FD_CLOEXEC) && !leaders.failed &&
	       !leaders.left;
}

static bool arguments_mean_the_same(struct task *task, const struct received *record)
{
	const u8 *entry = record->bytes + sizeof(record->header);
	u32 size = record->header.entry_size;

	if (task->call.decoded.row == ROW_fcntl_F_SETFD)
		return sets_same_flag(&task->call, (struct reader){ .at = entry, .left = size });
	return task->call.row->hook == HOOK_FILTER &&
	       filters_differ_only_in_addresses(task, entry, size);
}

enum outcome leeway_check(struct task *task, struct received *record, struct data *theirs)
{
	struct call *call = &task->call;
	enum outcome outcome = follow_check(call, &record->header, &record->body, theirs);
	struct place place;

	if (outcome == OUTCOME_OTHER_CALL || record->body.failed)
		return outcome;
	if (outcome == OUTCOME_OTHER_ARGUMENT && arguments_mean_the_same(task, record))
		return OUTCOME_SAME;
	if (call->flags & RECORD_UNCHECKED && call_puts_out(call))
		return outcome == OUTCOME_OTHER_ARGUMENT && lengths_alone_differ(task, record)
			       ? OUTCOME_SAME
			       : outcome;
	if (!get_place(record, &place))
		return outcome;
	if (channel_call_writes(call))
		return check_write(task, record, &place, theirs, outcome);
	/* A reader asks for as many bytes as its own variant's writer has announced. */
	if (outcome == OUTCOME_OTHER_ARGUMENT && call->row->args[1].kind == ARG_BYTES_OUT &&
	    place.kind != DUCT_FILE && overlays_have_been(record->header.duct, &place) &&
	    lengths_alone_differ(task, record))
		return OUTCOME_SAME;
	return outcome;
}

void leeway_replay(struct task *task, struct received *record,
		   void (*replay)(struct task *, struct received *))
{
	struct call *call = &task->call;
	struct in_hand *in_hand = &task->in_hand;
	struct place place;
	bool has_place = get_place(record, &place);

	if (has_place && channel_call_reads(call) && record->header.result >= 0) {
		own_reads_replay(task, record, &place, replay);
	} else {
		replay(task, record);
		/* A longer write has several tickets, and must not be taken to cover itself. */
		if (has_place && place.kind == DUCT_FILE && place.ticket &&
		    call->bulk <= OFFER_DATA_MAX)
			overlays_settle(record->header.duct, &place,
					call->result > 0 ? (u64)call->result : 0);
		if (in_hand->is_resized && call->result >= 0)
			call->result = (s64)lengths_convert((u64)call->result,
							    in_hand->leaders_bulk, call->bulk);
	}
	in_hand->is_resized = in_hand->kept_bytes = false;
	if (has_place)
		board_note_use(task);
}

#include "ipmon/channels.h"

#include "base/order.h"
#include "engine/host.h"

/* A holder that is running on another core is done within about this many looks. */
#define LOCK_TRIES 4096

/* The monitor maps it into a process only once that has used a channel a few times. */
static union duct *own_board(const struct call *call)
{
	u64 window = call->seat->window;

	return *(const u32 *)(window + WINDOW_BOARD_STATE) == BOARD_IS_MAPPED
		       ? (union duct *)(window + WINDOW_BOARD)
		       : NULL;
}

static bool may_name_channel(struct call *call)
{
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		if (call->row->args[i].kind != ARG_FD)
			continue;
		struct file file = file_get(call, argument(call, i));

		if (file.duct || !(file.flags & FILE_KNOWN))
			return true;
	}
	return false;
}

/* The monitor asks the kernel where any other call lies in its file. */
static bool knows_offset(struct call *call)
{
	u8 hook = call->row->hook;

	if (hook == HOOK_READ || hook == HOOK_WRITE)
		return file_offset_is_exact(call);
	return hook == HOOK_PREAD || hook == HOOK_PWRITE;
}

static bool enter(struct call *call, union duct *board)
{
	const struct duct_side *side = channel_side(board, channel_side_number(call));

	for (unsigned tries = 0; tries < LOCK_TRIES && load_acquire(&side->lock) % 2; tries++)
		;
	return !load_acquire(&side->is_starved) && channel_enter(call, board);
}

bool channels_lead(struct call *call)
{
	if (!call_needs_file(call) || call->row->flags & ROW_COPIES)
		return !(channel_is_spoilt_by(call, DUCT_STREAM) ||
			 (call->seat->plan->has_mirror && channel_is_spoilt_by(call, DUCT_FILE))) ||
		       !may_name_channel(call);
	if (!call->file.duct)
		return true;
	union duct *board = own_board(call);
	const struct leaders_duct *duct =
		board ? &board[call->file.duct % DUCTS_MAX].leaders : NULL;

	if (!duct || load_acquire(&duct->has_departed) || channel_is_spoilt_by(call, duct->kind))
		return false;
	if (!channel_call_writes(call) && !channel_call_reads(call))
		return true;
	return (duct->kind != DUCT_FILE || knows_offset(call)) && enter(call, board);
}

static void await_writers(struct call *call, struct followers_duct *duct, const struct place *place)
{
	while (!channel_is_due(duct, place)) {
		u32 bell = load_acquire(&duct->bell);

		call->seat->slot->awaits_data = true;
		shared_add(&duct->sleepers, 1);
		full_fence();
		if (!channel_is_due(duct, place))
			host_wait(call, &duct->bell, bell);
		call->seat->slot->awaits_data = false;
	}
}

bool channels_follow(struct call *call, const struct record *record, struct reader body)
{
	bool writes = channel_call_writes(call);
	union duct *board = own_board(call);
	struct place place;

	if (!board || !channel_get_place(record, body, &place))
		return false;
	if (writes ? record->type != RECORD_OFFER || !place.ticket
		   : record->type != RECORD_CALL || record->result < 0)
		return true;
	struct followers_duct *duct = &board[record->duct].followers;

	await_writers(call, duct, &place);
	if (place.position < load_acquire(&duct->differs_until) || place.born < duct->born)
		return false;
	if (writes)
		channel_note_checked(duct, &place);
	return true;
}

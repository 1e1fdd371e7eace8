#include "engine/channel.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "engine/arguments.h"
#include "engine/host.h"

_Static_assert(WINDOW_BOARD + BOARD_SIZE <= WINDOW_PRIVATE + WINDOW_PRIVATE_SIZE,
	       "the board fits the private part");

bool channel_call_writes(const struct call *call)
{
	u8 kind = call->row->args[1].kind;

	return kind >= ARG_DATA_IN && kind <= ARG_MMSG_IN;
}

bool channel_call_reads(const struct call *call)
{
	u8 kind = call->row->args[1].kind;

	return call_needs_file(call) && (kind == ARG_BYTES_OUT || kind == ARG_IOV_OUT ||
					 kind == ARG_MSG_OUT || kind == ARG_MMSG_OUT);
}

bool channel_call_has_messages(const struct call *call)
{
	return call->row->args[1].kind == ARG_MMSG_IN || call->row->args[1].kind == ARG_MMSG_OUT;
}

u32 channel_message_flags(const struct call *call)
{
	u8 kind = call->row->args[1].kind;

	if (call->row->flags & ROW_ANY_FD)
		return 0;
	return (u32)argument(call, kind == ARG_MSG_IN || kind == ARG_MSG_OUT ? 2 : 3);
}

/* Of the calls that serve any file, only write() goes on if it has no bytes. */
bool channel_call_is_void(const struct call *call)
{
	return !call->bulk && call->row->flags & ROW_ANY_FD && call->decoded.row != ROW_write;
}

bool channel_call_has_offset(const struct call *call)
{
	return call->row->flags & ROW_ANY_FD && call->row->args[3].kind == ARG_LONG &&
	       (s64)argument(call, 3) >= 0;
}

static bool names_destination(struct call *call)
{
	struct msghdr message;

	if (call->decoded.row == ROW_sendto)
		return argument(call, 4);
	for (u64 i = 0; i < argument_messages(call, &call->row->args[1]) &&
			argument_message(call, argument(call, 1), i, &message);
	     i++)
		if (message.msg_name && message.msg_namelen)
			return true;
	return false;
}

bool channel_is_spoilt_by(struct call *call, enum duct_kind kind)
{
	u16 row = call->decoded.row;

	/* O_DIRECT makes a pipe keep its writes apart, and drop the rest of one that is read. */
	if (row == ROW_fcntl_F_SETFL)
		return argument(call, 2) & (kind == DUCT_FILE ? O_APPEND : O_DIRECT);
	if (!channel_call_writes(call) && !channel_call_reads(call))
		return call->row->flags & ROW_COPIES || row == ROW_connect ||
		       row == ROW_setsockopt_SO_PEEK_OFF || row == ROW_ioctl_FICLONE;
	return channel_message_flags(call) & MSG_OOB ||
	       (channel_call_has_messages(call) && kind != DUCT_MESSAGES) ||
	       (call->row->hook == HOOK_SEND && names_destination(call));
}

/* What is written to one socket of a pair is read from the other. */
static u16 duct_number(const struct call *call)
{
	return call->file.duct ^ (call->file.flags & FILE_SOCKET && channel_call_writes(call));
}

u32 channel_side_number(const struct call *call)
{
	return 2U * duct_number(call) + channel_call_writes(call);
}

struct duct_side *channel_side(union duct *board, u32 side_number)
{
	struct leaders_duct *duct = &board[side_number / 2 % DUCTS_MAX].leaders;

	return side_number % 2 ? &duct->writing : &duct->reading;
}

/* The slot is marked first, so that the monitor can tell when a holder has been killed. */
static bool lock_side(struct call *call, struct duct_side *side)
{
	u32 seen = load_acquire(&side->lock);

	call->seat->slot->duct_side = channel_side_number(call);
	if (seen % 2 || !shared_replace(&side->lock, seen, seen + 1)) {
		call->seat->slot->duct_side = 0;
		return false;
	}
	call->passage.locked = side;
	return true;
}

bool channel_enter(struct call *call, union duct *board)
{
	struct passage *passage = &call->passage;
	struct duct_side *side = channel_side(board, channel_side_number(call));
	struct leaders_duct *duct = &board[duct_number(call) % DUCTS_MAX].leaders;
	bool has_offset = duct->kind == DUCT_FILE && channel_call_has_offset(call);

	*passage = (struct passage){ .number = duct_number(call),
				     .duct = duct,
				     .place = { .born = duct->born, .kind = duct->kind } };
	if ((!has_offset || channel_call_writes(call)) && !lock_side(call, side))
		return false;
	passage->place.position = has_offset		    ? argument(call, 3)
				  : duct->kind == DUCT_FILE ? call->file.offset
							    : side->position;
	return true;
}

void channel_put_place(struct call *call, struct writer *out, enum record_type type)
{
	struct passage *passage = &call->passage;
	struct place *place = &passage->place;

	if (!passage->number)
		return;
	if ((type == RECORD_OFFER || type == RECORD_ENTRY) && channel_call_writes(call) &&
	    passage->locked) {
		place->after = place->ticket ?: passage->duct->begun;
		place->ticket = ++passage->duct->drawn;
	}
	put_bytes(out, place, sizeof(*place));
}

void channel_unlock(struct call *call)
{
	struct duct_side *side = call->passage.number ? call->passage.locked : NULL;

	if (!side)
		return;
	store_release(&side->lock, side->lock + 1);
	call->seat->slot->duct_side = 0;
	call->passage.locked = NULL;
}

static u64 messages_moved(const struct call *call, s64 result)
{
	if (call->number == SYS_sendmmsg || call->number == SYS_recvmmsg)
		return result > 0 ? (u64)result : 0;
	if (channel_call_is_void(call))
		return 0;
	return result >= 0 || (result == -EFAULT && !channel_call_writes(call));
}

static u64 distance_moved(const struct call *call, s64 result)
{
	if (!channel_call_writes(call) && channel_message_flags(call) & MSG_PEEK)
		return 0;
	if (call->passage.place.kind == DUCT_MESSAGES)
		return messages_moved(call, result);
	return result > 0 ? (u64)result : 0;
}

/*
 * A write is marked as begun only now, when its offer is in the stream. So whatever a read waits
 * for in a follower was recorded before that read was, and the waits can form no circle.
 */
s64 channel_execute(struct call *call)
{
	struct passage *passage = &call->passage;

	if (passage->refusal)
		return passage->refusal;
	if (passage->place.ticket)
		shared_swap(&passage->duct->begun, passage->place.ticket);
	s64 result = host_execute(call, call->number, call->registers);

	/* The task has died, perhaps after moving some bytes. Its monitor must count them. */
	if (result == -ESRCH)
		return result;
	if (passage->locked)
		passage->locked->position += distance_moved(call, result);
	if (!channel_call_writes(call))
		passage->place.after = load_acquire(&passage->duct->begun);
	if (!passage->keeps_lock)
		channel_unlock(call);
	return result;
}

bool channel_get_place(const struct record *record, struct reader body, struct place *place)
{
	get_bytes(&body, record->entry_size);
	const u8 *bytes = get_bytes(&body, sizeof(*place));

	if (body.failed || record->duct >= DUCTS_MAX)
		return false;
	memcpy(place, bytes, sizeof(*place));
	/* No file is that long, so adding a size to a position cannot overflow. */
	place->position = smaller(place->position, INT64_MAX);
	return true;
}

bool channel_is_due(const struct followers_duct *duct, const struct place *place)
{
	return place->after <= place->born || place->after <= load_acquire(&duct->checked);
}

void channel_note_checked(struct followers_duct *duct, const struct place *place)
{
	for (u64 seen; (seen = load_acquire(&duct->checked)) < place->ticket &&
		       !shared_replace(&duct->checked, seen, place->ticket);)
		;
	if (!load_acquire(&duct->sleepers))
		return;
	u64 sleepers = smaller(shared_swap(&duct->sleepers, 0), SLOT_COUNT);

	shared_add(&duct->bell, 1);
	while (sleepers--)
		host_wake(&duct->bell);
}

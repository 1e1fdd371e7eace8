/* The leader's side of a call: choosing its route, executing it and making its record. */
#include <errno.h>
#include <sys/epoll.h>
#include <sys/socket.h>

#include "engine/arguments.h"
#include "engine/directory.h"
#include "engine/host.h"
#include "engine/offer.h"
#include "engine/passing.h"
#include "proto/limited.h"

/* The header, a data section or a guide, a siginfo and the numbers between them. */
#define RECORD_FIXED_MAX 1024

bool lead_connects(const struct call *call)
{
	for (unsigned i = CALL_ARGS; i--;)
		if (call->row->args[i].kind == ARG_FLAGS)
			return argument(call, i) & MSG_FASTOPEN;
	return false;
}

/* See monitor/calls/outward.h. The targets of splice and tee are later arguments. */
static bool is_guarded(const struct call *call)
{
	if (!call->seat->plan->guards_children || call->seat->control->unguarded)
		return false;
	return call->decoded.row == ROW_splice || call->decoded.row == ROW_tee ||
	       (call_puts_out(call) && !(call->file.flags & (FILE_OUTWARD | FILE_UNCHECKED)));
}

static bool makes_silent_socket(const struct call *call)
{
	for (size_t i = 0; i < COUNT_OF(silent_sockets); i++)
		if ((u32)argument(call, 0) == silent_sockets[i].family &&
		    (argument(call, 1) & SOCKET_TYPE_BITS) == silent_sockets[i].type &&
		    (u32)argument(call, 2) == silent_sockets[i].protocol)
			return true;
	return false;
}

static bool opens_anywhere(const struct call *call)
{
	return call->seat->plan->opens_anywhere && !(argument(call, 2) & OPEN_CHANGING_FLAGS);
}

/* For a call whose row has the fast route. */
static bool arguments_need_lockstep(struct call *call)
{
	switch (call->row->hook) {
	case HOOK_OPEN:
		return !(call->flags & RECORD_LOCAL) && !opens_anywhere(call);
	case HOOK_EPOLL_CTL:
		return (s32)argument(call, 1) != EPOLL_CTL_DEL && !epoll_is_sole(call);
	case HOOK_SEND:
		return call->passes_rights || lead_connects(call);
	case HOOK_SOCKET:
		return !makes_silent_socket(call);
	case HOOK_PAIR:
		return call->decoded.row == ROW_socketpair && !makes_silent_socket(call);
	case HOOK_CHDIR:
		return !directory_move_is_fast(call);
	case HOOK_CONNECT:
		return !call->back_end;
	default:
		return false;
	}
}

/* Also sets the record's flags. The entry must be encoded, and the file known. */
enum route lead_route(struct call *call)
{
	enum route route = call->seat->plan->route[call->decoded.row];
	u8 hook = call->row->hook;

	if (call->file.flags & FILE_UNCHECKED)
		call->flags |= RECORD_UNCHECKED;
	if (call->file.flags & FILE_LOCAL && (hook == HOOK_READ || hook == HOOK_PREAD))
		call->flags |= RECORD_LOCAL;
	if (call->in_local_tree && file_can_open_local(argument(call, 2)) &&
	    !call->seat->slot->borrowed)
		call->flags |= RECORD_LOCAL;

	if (call->file.flags & FILE_MIRROR && (hook == HOOK_WRITE || hook == HOOK_PWRITE))
		call->flags |= RECORD_LOCAL;

	if (route == ROUTE_FAST_NONSOCKET)
		route = call->file.flags & FILE_SOCKET ? ROUTE_LOCKSTEP : ROUTE_FAST;
	if (route != ROUTE_FAST)
		return route;
	if (arguments_need_lockstep(call))
		return ROUTE_LOCKSTEP;
	if (!plan_holds(call->seat->plan, call->decoded.row))
		return is_guarded(call) ? ROUTE_LOCKSTEP : ROUTE_FAST;
	if (call->file.duct || !held_can_queue(call))
		return ROUTE_LOCKSTEP;
	call->flags |= RECORD_QUEUED;
	return ROUTE_FAST;
}

static void register_token(struct call *call)
{
	struct epoll_event event;

	if ((s32)argument(call, 1) == EPOLL_CTL_DEL ||
	    !host_read(call, &event, argument(call, 3), sizeof(event)))
		return;
	event.data.u64 = epoll_token(call);
	call_redirect(call, 3, host_stage(call, &event, sizeof(event)));
}

/* A report names clients by what accept gave, so it gets an address even if the program wants none.
 */
static void ask_for_peer(struct call *call)
{
	const struct seat *seat = call->seat;
	u8 *scratch = seat->slot->entry + sizeof(seat->slot->entry) - 2UL * NAME_SIZE_MAX;
	u64 at = seat->window + WINDOW_KEPT + (u64)(scratch - seat->kept);
	socklen_t room = NAME_SIZE_MAX;

	memcpy(scratch + NAME_SIZE_MAX, &room, sizeof(room));
	call_redirect(call, 1, at);
	call_redirect(call, 2, at + NAME_SIZE_MAX);
	call->name_room = room;
	call->extra += 2UL * room;
}

static void name_sealed_address(struct call *call)
{
	const struct seat *seat = call->seat;

	call_redirect(call, 1, plan_address(seat->plan, seat->window, call->back_end->address));
	call_redirect(call, 2, call->back_end->size);
}

/* A link could lead out of the tree, so a path with one is not opened as a local one. */
static s64 open_local(struct call *call)
{
	s64 result = file_open_local(call, argument(call, 2));

	if (result != -ELOOP)
		return result;
	if (!opens_anywhere(call))
		return NOT_EXECUTED;
	call->flags &= (u8)~RECORD_LOCAL;
	return host_execute(call, call->number, call->registers);
}

static s64 execute(struct call *call)
{
	bool is_fast = call->seat->plan->route[call->decoded.row] == ROUTE_FAST;

	if (call->passage.number)
		return channel_execute(call);
	if (call->row->hook == HOOK_ACCEPT && !argument(call, 1))
		ask_for_peer(call);
	if (call->row->hook == HOOK_EPOLL_CTL)
		register_token(call);
	if (is_fast && call->back_end)
		name_sealed_address(call);
	if (is_fast && call->row->hook == HOOK_OPEN && call->flags & RECORD_LOCAL)
		return open_local(call);
	return host_execute(call, call->number, call->registers);
}

bool lead_may_wait(const struct call *call)
{
	return passing_may_wait(call);
}

/* Before a call on the fast route. */
void lead_prepare(struct call *call)
{
	if (call->seat->plan->held && !(call->flags & RECORD_QUEUED))
		held_before(call);
}

void lead_execute(struct call *call)
{
	struct slot *slot = call->seat->slot;

	slot->filled = call->row->args[1].kind == ARG_BYTES_OUT ? argument(call, 1) : 0;
	slot->unrecorded = true;
	if (call->flags & RECORD_QUEUED) {
		call->result = held_queue(call);
		return;
	}
	call->result = passing_execute(call, execute);
	if (call->result >= 0)
		call->result = abi_result_to_row(&call->decoded, call->number, call->result);
	predict_check(call);
}

/* recvmmsg's result counts messages, whose buffers may be larger than the host's memory. */
static u64 bytes_in_messages(struct call *call, u64 count)
{
	u64 at = argument(call, 1) + offsetof(struct mmsghdr, msg_len), total = 0;

	for (u32 size; count--; at += sizeof(struct mmsghdr), total += size)
		if (!host_read(call, &size, at, sizeof(size)))
			return call->bulk;
	return total;
}

/* The most that lead_record() writes, given the result. */
u64 lead_record_room(struct call *call)
{
	u64 units = call->result > 0 ? smaller((u64)call->result, TRANSFER_MAX) : 0;
	u64 bytes = call->row->args[1].kind == ARG_MMSG_OUT ? bytes_in_messages(call, units)
							    : units * call->scale;

	return RECORD_FIXED_MAX + sizeof(struct place) + call->entry.size + call->extra +
	       smaller(call->bulk, bytes);
}

static s32 descriptor_of(const struct call *call)
{
	if (call->row->flags & ROW_NEW_FD)
		return call->result < 0 ? -1 : (s32)call->result;
	return call->row->args[0].kind == ARG_FD ? (s32)argument(call, 0) : -1;
}

/* Fills in the header at the writer's start, and pads the record. */
void record_seal(const struct call *call, struct writer *out, enum record_type type, u64 entry_size,
		 u64 annex_size)
{
	struct record record = {
		.size = (u32)out->size,
		.type = (u8)type,
		.flags = call->flags,
		.row = call->decoded.row,
		.task = (u16)call->seat->task,
		.duct = call->passage.number,
		.entry_size = (u32)entry_size,
		.annex_size = (u32)annex_size,
		.descriptor = descriptor_of(call),
		.result = call->flags & RECORD_PREDICTED ? 0 : call->result,
	};

	call->seat->slot->unrecorded = false;
	memcpy(out->start, &record, sizeof(record));
	while (out->size % RECORD_ALIGN && !out->failed)
		put_byte(out, 0);
}

/* Where in its own copy a follower reads or writes, and for a read what it must find. */
static void put_local(struct call *call, struct writer *out)
{
	u8 hook = call->row->hook;
	u64 size = (u64)call->result;

	put_number(out, (s64)(hook == HOOK_READ || hook == HOOK_WRITE ? call->file.offset
								      : argument(call, 3)));
	if (hook == HOOK_WRITE || hook == HOOK_PWRITE)
		return;
	struct data data = { .size = size, .bytes = data_space(call, size) };

	host_read(call, (u8 *)data.bytes, argument(call, 1), size);
	data_put(call, out, &data);
}

/* Writes the sections of a RECORD_CALL or a RECORD_RESULT. The writer stands after the header. */
void lead_record(struct call *call, struct writer *out, enum record_type type)
{
	u8 hook = call->row->hook;
	s64 least = hook == HOOK_READ || hook == HOOK_PREAD ? DATA_INLINE_MAX + 1 : 1;
	bool has_entry = type == RECORD_CALL && !call->seat->plan->relaxed &&
			 !(call->flags & RECORD_OFFERED);

	if (hook != HOOK_OPEN && (call->result < least || call->result > (s64)KEPT_MAX))
		call->flags &= (u8)~RECORD_LOCAL;

	if (has_entry)
		put_bytes(out, call->entry.start, call->entry.size);
	channel_put_place(call, out, type);
	if (has_entry && data_is_compared(call)) {
		struct data data = data_taken(call);

		data_put(call, out, &data);
	}
	if (hook != HOOK_OPEN && call->flags & RECORD_LOCAL)
		put_local(call, out);
	else
		result_put_guided(call, out);
}

#include "monitor/flow/own-reads.h"

#include <stdlib.h>

#include "engine/arguments.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/overlays.h"

/* The buffers of one message, or of a call that has no messages. */
struct buffers {
	struct iovec *each;
	u64 count, room;
};

/* What a message's buffers held before the leader's bytes were put there. */
struct untouched {
	struct buffers buffers;
	struct data bytes;
};

static struct buffers buffers_of(struct task *task, u64 index)
{
	struct call *call = &task->call;
	u8 kind = call->row->args[1].kind;
	struct msghdr message = { .msg_iov = (struct iovec *)argument(call, 1),
				  .msg_iovlen =
					  kind == ARG_BYTES_OUT ? 1 : (u32)argument(call, 2) };

	if (kind != ARG_BYTES_OUT && kind != ARG_IOV_OUT &&
	    !argument_message(call, argument(call, 1), index, &message))
		message.msg_iovlen = 0;
	struct buffers buffers = { .count = smaller(message.msg_iovlen, VECTORS_MAX) };

	buffers.each = task_keep(task, calloc(buffers.count + 1, sizeof(*buffers.each)));
	for (u64 i = 0; i < buffers.count; i++) {
		if (kind == ARG_BYTES_OUT)
			buffers.each[i] = (struct iovec){ message.msg_iov, argument(call, 2) };
		else
			argument_vector(call, (u64)message.msg_iov, i, &buffers.each[i]);
		buffers.room += smaller(buffers.each[i].iov_len, TRANSFER_MAX);
	}
	return buffers;
}

u64 own_reads_room(struct task *task, u64 index)
{
	return buffers_of(task, index).room;
}

/* As many bytes as fit, and as lie before a bad address. Returns how many. */
static u64 move(struct task *task, const struct buffers *buffers, u8 *bytes, u64 size, bool inwards)
{
	u64 done = 0;

	for (u64 i = 0; i < buffers->count && done < size; i++) {
		u64 at = (u64)buffers->each[i].iov_base;
		u64 part = smaller(buffers->each[i].iov_len, size - done);

		if (part && !(inwards ? task_write(task, at, bytes + done, part)
				      : task_read(task, bytes + done, at, part)))
			break;
		done += part;
	}
	return done;
}

static struct data gather(struct task *task, const struct buffers *buffers, u64 size)
{
	u64 most = smaller(size, buffers->room);
	u8 *bytes = task_keep(task, malloc(most + 1));

	return (struct data){ .size = move(task, buffers, bytes, most, false), .bytes = bytes };
}

static u64 scatter(struct task *task, const struct buffers *buffers, struct data data)
{
	return move(task, buffers, (u8 *)data.bytes, data.size, true);
}

/*
 * Replaces so many bytes that the leader read into one set of buffers, and leaves this variant's in
 * its own. Returns the length that the call reports, or -1 if they cannot stand for the leader's.
 */
static s64 replace(struct task *task, u16 duct, const struct place *place,
		   const struct buffers *leaders, u64 length, const struct untouched *own)
{
	u32 flags = channel_message_flags(&task->call);
	struct data bytes = gather(task, leaders, length);
	u64 leaders_size = bytes.size;

	if (!overlays_apply(task, duct, place, !(flags & MSG_PEEK), &bytes))
		return -1;
	/* If its own are fewer, none of the leader's may be left behind them. */
	scatter(task, &own->buffers, own->bytes);
	u64 stored = scatter(task, &own->buffers, bytes);

	if (place->kind != DUCT_MESSAGES)
		return stored == bytes.size && leaders_size == length ? (s64)stored : -1;
	if (!(flags & MSG_TRUNC))
		return (s64)stored;
	return (s64)(bytes.size == leaders_size ? length : bytes.size);
}

/* The leader's bytes may not fit a buffer of another length, so they go to scratch space. */
static struct buffers replay_resized(struct task *task, struct received *record,
				     void (*replay)(struct task *, struct received *))
{
	struct call *call = &task->call;
	u64 buffer = argument(call, 1), size = argument(call, 2);

	call_redirect(call, 1, task->seat.window + WINDOW_KEPT);
	call_redirect(call, 2, smaller(task->in_hand.leaders_bulk, KEPT_MAX));
	replay(task, record);
	struct buffers scratch = buffers_of(task, 0);

	call_redirect(call, 1, buffer);
	call_redirect(call, 2, size);
	return scratch;
}

static struct untouched untouched_of(struct task *task, u64 index, u64 size)
{
	struct buffers buffers = buffers_of(task, index);

	return (struct untouched){ buffers, gather(task, &buffers, size) };
}

static bool replay_one(struct task *task, struct received *record, const struct place *place,
		       void (*replay)(struct task *, struct received *))
{
	u64 length = (u64)record->header.result;
	struct untouched own = untouched_of(task, 0, length);
	struct buffers leaders = own.buffers;

	if (task->in_hand.is_resized)
		leaders = replay_resized(task, record, replay);
	else
		replay(task, record);
	task->call.result = replace(task, record->header.duct, place, &leaders, length, &own);
	return task->call.result >= 0;
}

static bool replay_messages(struct task *task, struct received *record, struct place place,
			    void (*replay)(struct task *, struct received *))
{
	struct call *call = &task->call;
	u64 count =
		smaller((u64)record->header.result, argument_messages(call, &call->row->args[1]));
	struct untouched *own = task_keep(task, calloc(count + 1, sizeof(*own)));
	u64 at = argument(call, 1) + offsetof(struct mmsghdr, msg_len);
	u32 length;

	for (u64 i = 0; i < count; i++)
		own[i] = untouched_of(task, i, record->header.size);
	replay(task, record);
	for (u64 i = 0; i < count && task_read(task, &length, at, sizeof(length)); i++) {
		s64 reported = replace(task, record->header.duct, &place, &own[i].buffers, length,
				       &own[i]);

		if (reported < 0 || !task_write(task, at, &(u32){ (u32)reported }, sizeof(length)))
			return false;
		place.position += !(channel_message_flags(call) & MSG_PEEK);
		at += sizeof(struct mmsghdr);
	}
	return true;
}

void own_reads_replay(struct task *task, struct received *record, const struct place *place,
		      void (*replay)(struct task *, struct received *))
{
	if (!overlays_await(task, record->header.duct, place))
		return;
	if (!task->in_hand.is_resized && (channel_call_is_void(&task->call) ||
					  !overlays_may_apply(record->header.duct, place))) {
		replay(task, record);
		return;
	}
	bool fits = channel_call_has_messages(&task->call)
			    ? replay_messages(task, record, *place, replay)
			    : replay_one(task, record, place, replay);

	if (!fits && tracee_answers(&task->tracee))
		mismatch_raise(task, OUTCOME_UNFIT, record, NULL);
}

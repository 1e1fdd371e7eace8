/*
 * Carries what the kernel wrote from the leader's memory into a record, and from a record into a
 * follower's. One walk does both, so the two cannot drift apart. A follower's own arguments bound
 * all that is written into it.
 */
#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <sys/epoll.h>

#include "engine/arguments.h"
#include "engine/host.h"

#define EVENT_BATCH 32

struct transfer {
	struct call *call;
	struct writer *out; /* The leader's. */
	struct reader *in;  /* A follower's. */
	bool unfit;
};

/* Returns the leader's value. */
static s64 carry_number(struct transfer *t, s64 own)
{
	if (t->in)
		return get_number(t->in);
	put_number(t->out, own);
	return own;
}

static void store(struct transfer *t, u64 to, const void *from, u64 size)
{
	t->unfit |= !from || !host_write(t->call, to, from, size);
}

/* Memory that the leader cannot read, the kernel did not write: that travels as nothing. */
static void carry_bytes(struct transfer *t, u64 at, u64 size)
{
	if (t->out) {
		size_t start = t->out->size;

		put_byte(t->out, true);
		if (!argument_bytes(t->call, t->out, at, size) && !t->out->failed)
			t->out->start[start] = false;
	} else if (get_byte(t->in)) {
		store(t, at, get_bytes(t->in, size), size);
	}
}

/* An integer in the variant that the kernel has updated. Returns the leader's value. */
static u64 carry_integer(struct transfer *t, u64 at, size_t width)
{
	u64 value = 0;

	if (t->out)
		host_read(t->call, &value, at, width);
	value = (u64)carry_number(t, (s64)value);
	if (t->in)
		store(t, at, &value, width);
	return value;
}

/* A buffer whose size the kernel reports. It may report more than there was room for. */
static void carry_sized(struct transfer *t, u64 at, u64 size_at, size_t width, u64 room)
{
	u64 size = carry_integer(t, size_at, width);

	if (at)
		carry_bytes(t, at, smaller(size, room));
}

static void carry_vectors(struct transfer *t, u64 vectors, u64 count, u64 size)
{
	struct iovec vector;

	for (u64 i = 0; size && i < smaller(count, VECTORS_MAX); i++) {
		if (!argument_vector(t->call, vectors, i, &vector))
			return;
		u64 part = smaller(size, vector.iov_len);

		carry_bytes(t, (u64)vector.iov_base, part);
		size -= part;
	}
}

/* The leader's kernel has overwritten the room that each message gave; a follower still has it. */
static void carry_name(struct transfer *t, u64 at, const struct msghdr *message)
{
	u64 size =
		smaller(NAME_SIZE_MAX, carry_integer(t, at + offsetof(struct msghdr, msg_namelen),
						     sizeof(message->msg_namelen)));
	u8 name[NAME_SIZE_MAX] = { 0 };

	if (t->in) {
		store(t, (u64)message->msg_name, get_bytes(t->in, size),
		      smaller(size, message->msg_namelen));
		return;
	}
	host_read(t->call, name, (u64)message->msg_name, smaller(size, t->call->name_room));
	put_bytes(t->out, name, size);
}

static void carry_message(struct transfer *t, u64 at, u64 size)
{
	struct msghdr message;

	if (!argument_message(t->call, at, 0, &message))
		return;
	carry_vectors(t, (u64)message.msg_iov, message.msg_iovlen, size);
	if (message.msg_name)
		carry_name(t, at, &message);
	carry_sized(t, (u64)message.msg_control, at + offsetof(struct msghdr, msg_controllen),
		    sizeof(message.msg_controllen), message.msg_controllen);
	carry_integer(t, at + offsetof(struct msghdr, msg_flags), sizeof(message.msg_flags));
}

static void carry_messages(struct transfer *t, const struct arg *arg, u64 at)
{
	u64 count = smaller((u64)t->call->result, argument_messages(t->call, arg));

	for (; count--; at += sizeof(struct mmsghdr)) {
		u64 size = carry_integer(t, at + offsetof(struct mmsghdr, msg_len), sizeof(u32));

		if (arg->kind == ARG_MMSG_OUT)
			carry_message(t, at, size);
	}
}

static void carry_field(struct transfer *t, const struct field *field, u8 *structure)
{
	u8 *place = structure + field->offset;

	if (!(field->flags & (FIELD_BYTES | FIELD_STRING))) {
		s64 value = carry_number(t, field_value(field, structure));

		memcpy(place, &value, field->size);
	} else if (t->out) {
		put_bytes(t->out, place, field->size);
	} else {
		const u8 *bytes = get_bytes(t->in, field->size);

		if (bytes)
			memcpy(place, bytes, field->size);
	}
}

static void carry_structures(struct transfer *t, const struct arg *arg, u64 at)
{
	const struct layout *layout = &layouts[arg->layout];
	u64 end = at + smaller(argument_size(t->call, arg), ELEMENTS_MAX * layout->size);
	u8 structure[LAYOUT_SIZE_MAX], before[LAYOUT_SIZE_MAX];
	u8 *made = decoded_made(&t->call->decoded, argument_index(t->call, arg));

	for (; at < end && !t->unfit && !(t->in && t->in->failed); at += layout->size) {
		bool patches = t->in && arg->kind == ARG_STRUCT_INOUT;

		if (!(t->out || patches) || !argument_structure(t->call, arg, structure, at))
			memset(structure, 0, layout->size);
		if (patches)
			memcpy(before, structure, layout->size);
		FOR_EACH_FIELD (field, layout)
			if (field->flags & FIELD_OUT)
				carry_field(t, field, structure);
		/* The kernel puts up with a timeout that is read-only. */
		if (!t->in || (patches && !memcmp(before, structure, layout->size)))
			continue;
		if (made)
			memcpy(made, structure, layout->size);
		else
			store(t, at, structure, layout->size);
	}
}

/* The kernel reports tokens. Each variant, the leader too, gets its own word in their place. */
static void carry_events(struct transfer *t, u64 at, u64 count)
{
	struct epoll_event events[EVENT_BATCH];

	for (u64 batch; (batch = smaller(count, EVENT_BATCH)); count -= batch) {
		u64 size = batch * sizeof(events[0]);

		/* The count is the leader's word, and a follower's own may be negative. */
		if (t->in && t->in->failed)
			return;
		if (t->in || !host_read(t->call, events, at, size))
			memset(events, 0, size);
		for (u64 i = 0; i < batch; i++) {
			events[i].events = (u32)carry_number(t, events[i].events);
			u64 word = (u64)carry_number(t, (s64)events[i].data.u64);

			token_find(t->call, word, &word);
			events[i].data.u64 = word;
		}
		store(t, at, events, size);
		at += size;
	}
}

static void carry_siginfo(struct transfer *t, u64 at)
{
	siginfo_t info = { 0 };

	if (t->out) {
		host_read(t->call, &info, at, sizeof(info));
		siginfo_export(t->call, &info);
		put_bytes(t->out, &info, sizeof(info));
		return;
	}
	const u8 *bytes = get_bytes(t->in, sizeof(info));

	if (bytes)
		memcpy(&info, bytes, sizeof(info));
	siginfo_import(t->call, &info);
	store(t, at, &info, sizeof(info));
}

static void carry_interfaces(struct transfer *t, u64 at)
{
	struct ifconf list;

	if (host_read(t->call, &list, at, sizeof(list)))
		carry_sized(t, (u64)list.ifc_buf, at, sizeof(list.ifc_len), t->call->name_room);
}

static void carry_output(struct transfer *t, const struct arg *arg, u64 at)
{
	struct call *call = t->call;
	u64 count = argument_count(call, arg), result = (u64)call->result;

	switch (arg->kind) {
	case ARG_BYTES_OUT:
		if (count)
			carry_bytes(t, at,
				    arg->size + smaller(result, count) * larger(arg->unit, 1));
		break;
	case ARG_BLOCK_OUT:
	case ARG_FD_SET:
		carry_bytes(t, at, smaller(argument_size(call, arg), OPTION_SIZE_MAX));
		break;
	case ARG_SIZED_OUT:
		if (argument(call, arg->ref))
			carry_sized(t, at, argument(call, arg->ref), sizeof(u32), call->name_room);
		break;
	case ARG_LENGTH:
		carry_integer(t, at, sizeof(socklen_t));
		break;
	case ARG_IOV_OUT:
		carry_vectors(t, at, count, result);
		break;
	case ARG_MSG_OUT:
		carry_message(t, at, result);
		break;
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		carry_messages(t, arg, at);
		break;
	case ARG_EPOLL_EVENTS:
		carry_events(t, at, smaller(result, count));
		break;
	case ARG_SIGINFO_OUT:
		carry_siginfo(t, at);
		break;
	case ARG_IFCONF:
		carry_interfaces(t, at);
		break;
	case ARG_STRUCT_OUT:
	case ARG_STRUCT_INOUT:
	case ARG_STRUCT_LEFT:
		carry_structures(t, arg, at);
		break;
	default:
		break;
	}
}

static bool was_written(const struct call *call, const struct arg *arg)
{
	bool interrupted = call->result == -EINTR ||
			   (is_restart(call->result) && call->result != -ERESTARTNOINTR);

	if (arg->kind == ARG_STRUCT_LEFT)
		return interrupted;
	if (arg->kind == ARG_LENGTH)
		return call->result == -ERANGE; /* Otherwise it travels with its buffer. */
	if (arg->kind == ARG_STRUCT_INOUT && interrupted)
		return call->row->flags & ROW_OUT_ON_EINTR;
	return !is_error(call->result) && (call->result || call->decoded.row != ROW_wait4);
}

static void carry(struct transfer *t)
{
	struct call *call = t->call;

	if (call->row->executor != BY_LEADER)
		return;
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		const struct arg *arg = &call->row->args[i];

		if (arg->kind >= ARG_MMSG_IN && argument(call, i) && was_written(call, arg))
			carry_output(t, arg, argument(call, i));
	}
}

void result_put(struct call *call, struct writer *out)
{
	carry(&(struct transfer){ .call = call, .out = out });
}

bool result_replay(struct call *call, struct reader *in)
{
	struct transfer t = { .call = call, .in = in };

	carry(&t);
	return !t.unfit && !in->failed;
}

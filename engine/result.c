/*
 * Carries what the kernel wrote from the leader's memory into a record, and from a record into a
 * follower's. One walk does both, so the two cannot drift apart. A follower's own arguments bound
 * all that is written into it. A byte that the kernel left alone is in no record, since it may
 * be one of the leader's addresses, and so a follower keeps its own.
 */
#include <errno.h>
#include <net/if.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/wait.h>
#include <time.h>

#include "engine/host.h"
#include "engine/transfer.h"

#define EVENT_BATCH 32
#define EVENT_HAS_PADDING (sizeof(struct epoll_event) > sizeof(u32) + sizeof(u64))

#define DIRENT_SIZE_AT 16
#define DIRENT64_NAME_AT 19

/* A buffer whose size the kernel reports. It may report more than there was room for. */
static void carry_sized(struct transfer *t, const struct arg *arg, u64 at, u64 size_at)
{
	u64 reported = carry_integer(t, size_at, sizeof(u32));
	u64 size = smaller(reported, t->call->name_room);

	if (arg->unit)
		size -= size % arg->unit;
	if (at)
		carry_name(t, at, reported, arg->size ? smaller(size, arg->size) : size);
}

/* Some kernels fill the rest with zeros, and others leave it alone. Zeros give nothing away. */
static void carry_block(struct transfer *t, const struct arg *arg, u64 at)
{
	u64 size = smaller(argument_size(t->call, arg), POINTEE_SIZE_MAX);
	u64 written = arg->unit && t->out ? smaller(arg->unit, size) : size;

	for (u8 byte; written < size && host_read(t->call, &byte, at + written, 1) && !byte;)
		written++;
	carry_start(t, at, size, written);
}

/* The kernel clears the bits from the count on, unless that word is past its table's end. */
static void carry_set(struct transfer *t, const struct arg *arg, u64 at)
{
	u64 size = smaller(argument_size(t->call, arg), POINTEE_SIZE_MAX), last;
	u64 used = argument_count(t->call, arg) % 64;
	bool untouched = t->out && used &&
			 host_read(t->call, &last, at + size - sizeof(last), sizeof(last)) &&
			 last >> used;

	carry_start(t, at, size, untouched ? size - sizeof(last) : size);
}

/* After the name's NUL. In the older form the entry's last byte, which is its type, follows. */
static struct item measure_dirent(const struct arg *arg, const u8 *entry, u64 left)
{
	u64 end = arg->unit;
	u16 size;

	if (left <= end)
		return (struct item){ 0 };
	memcpy(&size, entry + DIRENT_SIZE_AT, sizeof(size));
	while (end < smaller(size, left) && entry[end++])
		;
	return (struct item){ .gap_start = end,
			      .gap_end = arg->unit == DIRENT64_NAME_AT ? size : size - 1U,
			      .size = size };
}

/* A string may have been copied by words, which writes zeros after its end. */
static u64 written_of_array(const struct field *field, const u8 *structure)
{
	u64 length = field_length(field, structure);

	while (field->flags & FIELD_STRING && length < field->size &&
	       !structure[field->offset + length])
		length++;
	return length;
}

static void carry_field(struct transfer *t, const struct field *field, u8 *structure)
{
	u8 *place = structure + field->offset;

	if (!(field->flags & FIELD_IN) && !field_applies(field, structure))
		return;
	if (!field_is_array(field)) {
		s64 value = carry_number(t, field_value(field, structure));

		memcpy(place, &value, field->size);
		return;
	}
	u64 length =
		smaller((u64)carry_number(t, (s64)written_of_array(field, structure)), field->size);
	const u8 *bytes = t->in ? get_bytes(t->in, length) : NULL;

	if (t->out)
		put_bytes(t->out, place, length);
	else if (bytes)
		memcpy(place, bytes, length);
}

static void carry_structures(struct transfer *t, const struct arg *arg, u64 at)
{
	const struct layout *layout = &layouts[arg->layout];
	u64 end = at + smaller(argument_size(t->call, arg), POINTEE_SIZE_MAX);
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
			transfer_store(t, at, structure, layout->size);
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
		if ((t->in && !EVENT_HAS_PADDING) || !host_read(t->call, events, at, size))
			memset(events, 0, size);
		for (u64 i = 0; i < batch; i++) {
			events[i].events = (u32)carry_number(t, events[i].events);
			u64 word = (u64)carry_number(t, (s64)events[i].data.u64);

			token_find(t->call, word, &word);
			events[i].data.u64 = word;
		}
		transfer_store(t, at, events, size);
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
	transfer_store(t, at, &info, sizeof(info));
}

static void carry_interfaces(struct transfer *t, const struct arg *arg, u64 at)
{
	struct ifconf list;

	if (host_read(t->call, &list, at, sizeof(list)))
		carry_sized(t, arg, (u64)list.ifc_buf, at);
}

static void carry_output(struct transfer *t, const struct arg *arg, u64 at)
{
	struct call *call = t->call;
	u64 count = argument_count(call, arg), result = (u64)call->result;

	switch (arg->kind) {
	case ARG_BYTES_OUT:
		carry_data(t, at, arg->size + smaller(result, count) * larger(arg->unit, 1));
		break;
	case ARG_DIRENTS:
		carry_items(t, arg, at, smaller(result, count), measure_dirent);
		break;
	case ARG_BLOCK_OUT:
		carry_block(t, arg, at);
		break;
	case ARG_FD_SET:
		carry_set(t, arg, at);
		break;
	case ARG_SIZED_OUT:
		if (argument(call, arg->ref))
			carry_sized(t, arg, at, argument(call, arg->ref));
		break;
	case ARG_LENGTH:
		carry_integer(t, at, sizeof(socklen_t));
		break;
	case ARG_IOV_OUT:
		carry_vectors(t, at, count, result);
		break;
	case ARG_MSG_OUT:
		carry_message(t, arg, 0, result);
		break;
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		carry_messages(t, arg);
		break;
	case ARG_EPOLL_EVENTS:
		carry_events(t, at, smaller(result, count));
		break;
	case ARG_SIGINFO_OUT:
		carry_siginfo(t, at);
		break;
	case ARG_IFCONF:
		carry_interfaces(t, arg, at);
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

/* A length travels with its buffer. But getsockopt also reports the room that it would need. */
static bool wrote_only_length(const struct call *call, const struct arg *arg)
{
	if (!(call->row->flags & ROW_COMMAND))
		return false;
	if (is_error(call->result))
		return call->result == -ERANGE || call->result == -EINVAL;
	return !argument(call, argument_index(call, arg) - 1);
}

/* The siginfo is cleared even if the wait fails. The usage is written only if a child is found. */
static bool waitid_wrote(struct call *call, const struct arg *arg)
{
	s32 signal = 0;

	if (arg->layout == LAYOUT_child)
		return call->result != -EPERM && call->result != -ERESTARTNOINTR;
	return !call->result &&
	       (!(argument(call, 3) & WNOHANG) ||
		(host_read(call, &signal, argument(call, 2), sizeof(signal)) && signal));
}

static bool wrote_structure(struct call *call, const struct arg *arg)
{
	bool failed = is_error(call->result);
	bool interrupted = call->result == -EINTR ||
			   (is_restart(call->result) && call->result != -ERESTARTNOINTR);

	switch (call->decoded.row) {
	case ROW_wait4:
		return call->result > 0;
	case ROW_waitid:
		return waitid_wrote(call, arg);
	case ROW_clock_nanosleep:
		return interrupted && !(argument(call, 1) & TIMER_ABSTIME);
	case ROW_capget:
		/* The header only if its version is unknown, as that bounds what follows it. */
		return (arg->layout == LAYOUT_cap_header) == (failed || !argument(call, 1));
	default:
		break;
	}
	if (arg->kind == ARG_STRUCT_LEFT)
		return interrupted;
	/* A timeout is updated whatever the result. If it was not, it is what was compared. */
	if (arg->kind == ARG_STRUCT_INOUT && call->row->flags & ROW_OUT_ON_EINTR)
		return !failed || interrupted || arg->layout == LAYOUT_time;
	return !failed;
}

static bool was_written(struct call *call, const struct arg *arg)
{
	if (arg->kind > ARG_STRUCT_IN)
		return wrote_structure(call, arg);
	return arg->kind == ARG_LENGTH ? wrote_only_length(call, arg) : !is_error(call->result);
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

/* Accepts, and reads of anything but a regular file. */
static bool needs_guide(const struct call *call)
{
	u8 kind = call->row->args[1].kind;

	if (call->result < 0 || call->row->hook == HOOK_ACCEPT)
		return call->result >= 0;
	return (kind == ARG_BYTES_OUT || kind == ARG_IOV_OUT || kind == ARG_MSG_OUT ||
		kind == ARG_MMSG_OUT) &&
	       call_needs_file(call) &&
	       (call->file.flags & FILE_SOCKET || !(call->file.flags & (FILE_QUICK | FILE_LOCAL)));
}

void result_put(struct call *call, struct writer *out)
{
	carry(&(struct transfer){ .call = call, .out = out });
}

void result_put_guided(struct call *call, struct writer *out)
{
	struct guide guide;

	if (!needs_guide(call)) {
		result_put(call, out);
		return;
	}
	guide.end = (struct guide_end){ .socket = !!(call->file.flags & FILE_SOCKET),
					.blocking = !(call->file.flags & FILE_QUICK) };
	carry(&(struct transfer){ .call = call, .out = out, .guide = &guide });
	put_bytes(out, guide.parts, guide.end.parts * sizeof(*guide.parts));
	put_bytes(out, &guide.end, sizeof(guide.end));
	call->flags |= RECORD_GUIDED;
}

bool result_replay(struct call *call, struct reader *in)
{
	struct transfer t = { .call = call, .in = in };

	carry(&t);
	return !t.unfit && !in->failed;
}

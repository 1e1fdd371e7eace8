/*
 * Encodes a call's arguments as proto/record.h describes, and notes how large its record can be.
 *
 * The kernel never gets to read what the entry leaves out. An input that is unreadable or too
 * large is replaced by a bad address, and a count that goes further than the entry is lowered.
 * Every variant does the same, and encoding the changed call gives the same entry again.
 */
#include "engine/entry.h"

#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <linux/openat2.h>
#include <net/if.h>
#include <sys/epoll.h>
#include <sys/select.h>

#include "engine/host.h"
#include "proto/isa.h"

static void add_bulk(struct call *call, u64 units, u64 scale)
{
	call->bulk += smaller(units, TRANSFER_MAX) * scale;
	call->scale = scale;
}

static u64 effective_long(const struct call *call, const struct arg *arg, u64 value)
{
	if (arg->unit && call->seat->plan->granule && value <= INT64_MAX)
		return ROUND_UP(value, call->seat->plan->granule);
	return arg->size ? smaller(value, arg->size) : value;
}

static s64 scalar(const struct call *call, const struct arg *arg, u64 value)
{
	switch (arg->kind) {
	case ARG_LONG:
		return (s64)effective_long(call, arg, value);
	case ARG_FLAGS:
		return (u32)value;
	case ARG_MODE:
		return (u16)value;
	case ARG_OPEN_FLAGS:
		return abi_open_flags((u32)value);
	case ARG_OPEN_MODE:
		return argument(call, arg->ref) & (O_CREAT | (O_TMPFILE & ~O_DIRECTORY))
			       ? (u16)value
			       : 0;
	case ARG_ADDRESS:
		return (s64)smaller(value, ADDRESS_FLOOR);
	default:
		return (s32)value;
	}
}

static bool put_path(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	char *path = (char *)out->start + out->size;

	if (!argument_string(call, out, from, argument_string_limit(arg)))
		return false;
	if (call->decoded.row == ROW_openat)
		call->in_local_tree = trees_hold(&call->seat->plan->local, path);
	if (arg->kind == ARG_PATH && call->seat->plan->mixed_isas)
		out->size -= isa_strip_path(path);
	return true;
}

static bool put_strings(struct call *call, struct writer *out, u64 vector)
{
	for (u64 string;; vector += sizeof(string)) {
		if (!host_read(call, &string, vector, sizeof(string)))
			return false;
		if (!string || out->size > STRINGS_SIZE_MAX)
			return true;
		if (!argument_string(call, out, string, STRING_MAX))
			return false;
		put_byte(out, 0);
	}
}

static void put_field(struct writer *out, const struct field *field, const u8 *structure)
{
	bool applies = field_applies(field, structure);

	if (!field_is_array(field)) {
		put_number(out, applies ? field_value(field, structure) : 0);
		return;
	}
	u64 length = applies ? field_length(field, structure) : 0;

	put_bytes(out, structure + field->offset, length);
	for (u64 end = field->flags & FIELD_STRING ? length + 1 : field->size; length < end;
	     length++)
		put_byte(out, 0);
}

static bool put_structures(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	const struct layout *layout = &layouts[arg->layout];
	u64 size = argument_size(call, arg);
	u8 structure[LAYOUT_SIZE_MAX];

	if (size > POINTEE_SIZE_MAX)
		return false;
	for (u64 at = 0; at < size && !out->failed; at += layout->size) {
		if (!argument_structure(call, arg, structure, from + at))
			return false;
		/* It only asks for the version, so the pid after that is ignored. */
		if (call->decoded.row == ROW_capget && !argument(call, 1))
			memset(structure + sizeof(u32), 0, sizeof(pid_t));
		FOR_EACH_FIELD (field, layout)
			if (field->flags & FIELD_IN)
				put_field(out, field, structure);
	}
	return true;
}

bool entry_put_value(struct call *call, struct writer *out, const struct layout *layout, u64 from,
		     u64 size)
{
	u8 structure[LAYOUT_SIZE_MAX];

	while (size < layout->size && layout->shorter)
		layout = &layouts[layout->shorter];
	u64 known = smaller(size, layout->size);
	u8 *to = put_space(out, known);

	memset(structure, 0, layout->size);
	if (!to || !host_read(call, structure, from, known))
		return false;
	memset(to, 0, known);
	FOR_EACH_FIELD (field, layout)
		if (field->offset < known && field_applies(field, structure))
			memcpy(to + field->offset, structure + field->offset,
			       smaller(field_length(field, structure), known - field->offset));
	return argument_bytes(call, out, from + known, size - known);
}

static bool put_plain_bytes(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	u64 size = argument_size(call, arg);
	u32 flags;

	if (size > POINTEE_SIZE_MAX ||
	    !entry_put_value(call, out, &layouts[arg->layout], from, size))
		return false;
	if (call->row->hook == HOOK_SIGPROCMASK)
		memcpy(&call->word, out->start, sizeof(call->word));
	if (call->decoded.row == ROW_openat2 && size >= sizeof(struct open_how)) {
		memcpy(&flags, out->start, sizeof(flags));
		flags = abi_open_flags(flags);
		memcpy(out->start, &flags, sizeof(flags));
	}
	return true;
}

/* The kernel reads whole words, and ignores the bits from the count on. */
static bool put_set(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	u64 bits = argument_count(call, arg), size = argument_size(call, arg);

	if (size > POINTEE_SIZE_MAX || !argument_bytes(call, out, from, size))
		return false;
	for (u64 i = bits / 8; i < size; i++)
		out->start[i] &= (u8)(i == bits / 8 ? (1U << bits % 8) - 1 : 0);
	return true;
}

bool entry_put_vectors(struct call *call, struct writer *out, u64 vectors, u64 count)
{
	struct iovec vector;

	if (count > VECTORS_MAX)
		return false;
	call->extra += NUMBER_SIZE_MAX * count;
	for (u64 i = 0; i < count; i++) {
		if (!argument_vector(call, vectors, i, &vector))
			return false;
		put_number(out, (s64)vector.iov_len);
		add_bulk(call, vector.iov_len, 1);
	}
	return true;
}

static void note_name_room(struct call *call, s32 room)
{
	call->name_room = room < 0 ? 0 : smaller((u64)room, POINTEE_SIZE_MAX);
	call->extra += call->name_room + 2 * NUMBER_SIZE_MAX;
}

static bool put_mask(struct call *call, struct writer *out, u64 from)
{
	call->has_mask = host_read(call, &call->mask, from, sizeof(call->mask));
	put_bytes(out, &call->mask, sizeof(call->mask));
	return call->has_mask;
}

static bool put_epoll_event(struct call *call, struct writer *out, u64 from)
{
	struct epoll_event event;

	if (!host_read(call, &event, from, sizeof(event)))
		return false;
	put_number(out, event.events);
	call->word = event.data.u64;
	return true;
}

static bool put_length(struct call *call, struct writer *out, u64 from)
{
	s32 length;

	if (!host_read(call, &length, from, sizeof(length)))
		return false;
	put_number(out, length);
	note_name_room(call, length);
	return true;
}

static bool put_boxed_mask(struct call *call, struct writer *out, u64 from)
{
	struct {
		u64 mask, size;
	} box;

	if (!host_read(call, &box, from, sizeof(box)) ||
	    (box.mask && !put_mask(call, out, box.mask)))
		return false;
	/* The kernel refuses any other size. */
	if (box.mask && box.size != sizeof(call->mask))
		put_number(out, (s64)box.size);
	return true;
}

static bool put_filter(struct call *call, struct writer *out, u64 from)
{
	struct sock_fprog program;

	return host_read(call, &program, from, sizeof(program)) &&
	       argument_bytes(call, out, (u64)program.filter,
			      program.len * sizeof(*program.filter));
}

static bool put_interfaces(struct call *call, struct writer *out, u64 from)
{
	struct ifconf list;

	if (!host_read(call, &list, from, sizeof(list)))
		return false;
	put_number(out, list.ifc_buf ? list.ifc_len : -1);
	note_name_room(call, list.ifc_buf ? list.ifc_len : 0);
	return true;
}

/* The writer is this argument's alone, and empty. */
static bool put_pointee(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	switch (arg->kind) {
	case ARG_PATH:
	case ARG_STRING:
		return put_path(call, out, arg, from);
	case ARG_STRINGS:
		return put_strings(call, out, from);
	case ARG_BYTES_IN:
		return put_plain_bytes(call, out, arg, from);
	case ARG_FD_SET:
		return put_set(call, out, arg, from);
	case ARG_SOCKADDR:
		return entry_put_address(call, out, from, argument_count(call, arg));
	case ARG_SIGMASK:
		return put_mask(call, out, from);
	case ARG_SIGMASK_BOX:
		return put_boxed_mask(call, out, from);
	case ARG_SOCK_FILTER:
		return put_filter(call, out, from);
	case ARG_IFCONF:
		return put_interfaces(call, out, from);
	case ARG_EPOLL_EVENT:
		return put_epoll_event(call, out, from);
	case ARG_LENGTH:
		return put_length(call, out, from);
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
		return entry_put_vectors(call, out, from, argument_count(call, arg));
	case ARG_MSG_IN:
	case ARG_MSG_OUT:
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		return entry_put_messages(call, out, arg, from);
	default:
		return put_structures(call, out, arg, from);
	}
}

/* Notes the room that a flat output needs, and says whether the kernel reads none of it first. */
static bool note_room(struct call *call, const struct arg *arg)
{
	switch (arg->kind) {
	case ARG_DATA_IN:
	case ARG_BYTES_OUT:
		add_bulk(call, argument_count(call, arg), larger(arg->unit, 1));
		call->extra += arg->size;
		return true;
	case ARG_DIRENTS:
		add_bulk(call, argument_count(call, arg), 1);
		return true;
	case ARG_EPOLL_EVENTS:
		add_bulk(call, argument_count(call, arg), 2 * NUMBER_SIZE_MAX);
		return true;
	case ARG_BLOCK_OUT:
	case ARG_FD_SET:
		call->extra += smaller(argument_size(call, arg), POINTEE_SIZE_MAX);
		return arg->kind == ARG_BLOCK_OUT;
	case ARG_STRUCT_OUT:
	case ARG_STRUCT_INOUT:
	case ARG_STRUCT_LEFT:
		/* A field's number is at most twice its width. */
		call->extra += 2 * smaller(argument_size(call, arg), POINTEE_SIZE_MAX);
		return arg->kind != ARG_STRUCT_INOUT;
	default:
		return arg->kind == ARG_SIZED_OUT || arg->kind == ARG_SIGINFO_OUT;
	}
}

/* The kernel does not follow these, so they may point at anything. */
static bool is_ignored(const struct call *call, const struct arg *arg)
{
	if (arg->kind == ARG_EPOLL_EVENT)
		return (s32)argument(call, 1) == EPOLL_CTL_DEL;
	if (call->decoded.row == ROW_prctl_PR_SET_SECCOMP)
		return argument(call, 1) == SECCOMP_MODE_STRICT;
	/* A length stands just after the buffer that it is for. */
	return arg->kind == ARG_LENGTH && !(call->row->flags & ROW_COMMAND) &&
	       !argument(call, argument_index(call, arg) - 1);
}

static void put_pointer(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	if (!from || is_ignored(call, arg)) {
		put_byte(out, POINTEE_NULL);
		return;
	}
	if (note_room(call, arg)) {
		put_byte(out, POINTEE_OTHER);
		return;
	}
	u8 *head = put_space(out, 1 + sizeof(u32));

	if (!head)
		return;
	struct writer own = { .start = out->start + out->size,
			      .room = smaller(out->room - out->size, POINTEE_SIZE_MAX) };
	u64 bulk = call->bulk;

	if (put_pointee(call, &own, arg, from) && !own.failed) {
		head[0] = POINTEE_BYTES;
		memcpy(head + 1, &(u32){ (u32)own.size }, sizeof(u32));
		out->size += own.size;
	} else if (entry_lacks_room(&own)) {
		out->failed = true;
	} else {
		head[0] = POINTEE_BAD;
		out->size -= sizeof(u32);
		call->bulk = bulk;
		call_redirect(call, argument_index(call, arg), BAD_ADDRESS);
	}
}

/* Nor does it look at the size of a mask or an address that is not there. */
static bool sizes_nothing(const struct call *call, unsigned index)
{
	u8 before = index ? call->row->args[index - 1].kind : ARG_NONE;

	return (before == ARG_SIGMASK || before == ARG_SOCKADDR) && !argument(call, index - 1);
}

/* Programs pass their limit on descriptors, and the kernel stops at its table's end. */
static void limit_sets(struct call *call)
{
	u64 bits = larger(FD_SETSIZE, predict_highest(call) + 1UL);

	if ((s32)argument(call, 0) > (s64)bits)
		call_redirect(call, 0, bits);
}

bool entry_encode(struct call *call, u8 *space, size_t room)
{
	call->entry = (struct writer){ .start = space, .room = room };
	call->bulk = call->extra = call->name_room = 0;
	call->back_end = NULL;
	call->discards = entry_asks_to_truncate(call) && entry_socket_discards(call);
	if (call->row->args[1].kind == ARG_FD_SET)
		limit_sets(call);
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		const struct arg *arg = &call->row->args[i];

		if (arg->kind >= ARG_FIRST_POINTER)
			put_pointer(call, &call->entry, arg, argument(call, i));
		else if (arg->kind != ARG_NONE)
			put_number(&call->entry, sizes_nothing(call, i)
							 ? 0
							 : scalar(call, arg, argument(call, i)));
	}
	return !call->entry.failed;
}

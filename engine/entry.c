/* Encodes a call's arguments as proto/record.h describes, and notes how large its record can be. */
#include <fcntl.h>
#include <linux/filter.h>
#include <net/if.h>
#include <netinet/in.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/un.h>

#include "engine/arguments.h"
#include "engine/host.h"
#include "proto/isa.h"

#define NUMBER_SIZE_MAX 10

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
	if (call->row->hook == HOOK_OPEN)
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
		if (!string)
			return true;
		if (!argument_string(call, out, string, STRING_MAX))
			return false;
		put_byte(out, 0);
	}
}

/* Programs leave stack residue in the parts of an address that the kernel does not read. */
static bool put_socket_address(struct call *call, struct writer *out, u64 from, u64 size)
{
	union {
		sa_family_t family;
		struct sockaddr_un local;
		u8 bytes[NAME_SIZE_MAX];
	} name = { 0 };

	if (size > sizeof(name) || !host_read(call, &name, from, size))
		return false;
	if (name.family == AF_UNIX && name.local.sun_path[0]) {
		u64 end = offsetof(struct sockaddr_un, sun_path);

		while (end < size && name.bytes[end])
			end++;
		size = end;
	} else if (name.family == AF_INET) {
		size = smaller(size, offsetof(struct sockaddr_in, sin_zero));
	} else if (name.family == AF_INET6) {
		size = smaller(size, sizeof(struct sockaddr_in6));
	} else if (name.family == AF_NETLINK) {
		name.bytes[2] = name.bytes[3] = 0;
	}
	put_bytes(out, &name, size);
	return true;
}

static void put_field(struct writer *out, const struct field *field, const u8 *structure)
{
	const u8 *bytes = structure + field->offset;

	if (field->flags & FIELD_STRING) {
		for (u16 i = 0; i < field->size && bytes[i]; i++)
			put_byte(out, bytes[i]);
		put_byte(out, 0);
	} else if (field->flags & FIELD_BYTES) {
		put_bytes(out, bytes, field->size);
	} else {
		put_number(out, field_value(field, structure));
	}
}

static bool put_structures(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	const struct layout *layout = &layouts[arg->layout];
	u64 size = argument_size(call, arg);
	u8 structure[LAYOUT_SIZE_MAX];

	if (size / layout->size > ELEMENTS_MAX)
		return false;
	for (u64 at = 0; at < size && !out->failed; at += layout->size) {
		if (!argument_structure(call, arg, structure, from + at))
			return false;
		FOR_EACH_FIELD (field, layout)
			if (field->flags & FIELD_IN)
				put_field(out, field, structure);
	}
	return true;
}

/* The kernel takes all of the array or none of it, and so does a lockstep call's copy. */
static bool put_vectors(struct call *call, struct writer *out, u64 vectors, u64 count)
{
	u64 start = out->size, bulk = call->bulk;
	struct iovec vector;

	if (count > VECTORS_MAX)
		return false;
	for (u64 i = 0; i < count; i++) {
		if (!argument_vector(call, vectors, i, &vector)) {
			out->size = start;
			call->bulk = bulk;
			return false;
		}
		put_number(out, (s64)vector.iov_len);
		add_bulk(call, vector.iov_len, 1);
	}
	return true;
}

/* One by one, because the padding between control messages is whatever was there. */
static bool put_controls(struct call *call, struct writer *out, u64 from, u64 size)
{
	struct cmsghdr header;

	if (size > CONTROL_BYTES_MAX || (size && !host_read(call, &header, from + size - 1, 1)))
		return false;
	for (u64 at = 0; at + sizeof(header) <= size; at += CMSG_ALIGN(header.cmsg_len)) {
		if (!host_read(call, &header, from + at, sizeof(header)))
			return false;
		put_number(out, header.cmsg_level);
		put_number(out, header.cmsg_type);
		put_number(out, (s64)header.cmsg_len);
		call->passes_rights |= header.cmsg_level == SOL_SOCKET;
		if (header.cmsg_len < sizeof(header) || header.cmsg_len > size - at ||
		    !argument_bytes(call, out, from + at + sizeof(header),
				    header.cmsg_len - sizeof(header)))
			return false;
	}
	return true;
}

static void note_name_room(struct call *call, u64 room)
{
	call->name_room = larger(call->name_room, room);
	call->extra += room + 2 * NUMBER_SIZE_MAX;
}

static bool put_message(struct call *call, struct writer *out, const struct msghdr *message,
			bool sends)
{
	u64 name_size = message->msg_name ? smaller(message->msg_namelen, NAME_SIZE_MAX) : 0;

	put_number(out, (s64)name_size);
	put_number(out, (s64)message->msg_iovlen);
	put_number(out, (s64)message->msg_controllen);
	call->extra += 8 * NUMBER_SIZE_MAX + (NUMBER_SIZE_MAX * message->msg_iovlen & 0xffff);
	if (!put_vectors(call, out, (u64)message->msg_iov, message->msg_iovlen))
		return false;
	if (sends)
		return put_socket_address(call, out, (u64)message->msg_name, name_size) &&
		       put_controls(call, out, (u64)message->msg_control, message->msg_controllen);
	if (message->msg_name)
		note_name_room(call, name_size);
	call->extra += NAME_SIZE_MAX + smaller(message->msg_controllen, CONTROL_BYTES_MAX);
	return true;
}

static bool put_messages(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	bool sends = arg->kind == ARG_MSG_IN || arg->kind == ARG_MMSG_IN;
	bool good = true;
	struct msghdr message;

	for (u64 i = 0; good && i < argument_messages(call, arg); i++)
		good = argument_message(call, from, i, &message) &&
		       put_message(call, out, &message, sends);
	if (arg->kind == ARG_MMSG_IN || arg->kind == ARG_MMSG_OUT) {
		call->scale = TRANSFER_MAX; /* Its result does not count bytes. */
		call->bulk = smaller(call->bulk, TRANSFER_MAX);
	}
	return good;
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
	note_name_room(call, smaller((u32)length, OPTION_SIZE_MAX));
	return true;
}

/* The kinds that are a small header naming more memory. */
static bool put_indirect(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	union {
		u64 mask;
		struct sock_fprog filter;
		struct ifconf interfaces;
	} box;

	if (!host_read(call, &box, from, sizeof(box)))
		return false;
	if (arg->kind == ARG_SIGMASK_BOX)
		return !box.mask || put_mask(call, out, box.mask);
	if (arg->kind == ARG_SOCK_FILTER)
		return argument_bytes(call, out, (u64)box.filter.filter,
				      box.filter.len * sizeof(struct sock_filter));
	put_number(out, box.interfaces.ifc_buf ? box.interfaces.ifc_len : -1);
	note_name_room(call, smaller((u32)box.interfaces.ifc_len, OPTION_SIZE_MAX));
	return true;
}

static bool put_pointee(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	switch (arg->kind) {
	case ARG_PATH:
	case ARG_STRING:
		return put_path(call, out, arg, from);
	case ARG_STRINGS:
		return put_strings(call, out, from);
	case ARG_BYTES_IN:
	case ARG_FD_SET:
		if (call->row->hook == HOOK_SIGPROCMASK)
			host_read(call, &call->word, from, sizeof(call->word));
		return argument_size(call, arg) <= OPTION_SIZE_MAX &&
		       argument_bytes(call, out, from, argument_size(call, arg));
	case ARG_SOCKADDR:
		return put_socket_address(call, out, from, argument_count(call, arg));
	case ARG_SIGMASK:
		return put_mask(call, out, from);
	case ARG_EPOLL_EVENT:
		return put_epoll_event(call, out, from);
	case ARG_LENGTH:
		return put_length(call, out, from);
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
		call->extra += NUMBER_SIZE_MAX * smaller(argument_count(call, arg), VECTORS_MAX);
		return put_vectors(call, out, from, argument_count(call, arg));
	case ARG_MSG_IN:
	case ARG_MSG_OUT:
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		return put_messages(call, out, arg, from);
	case ARG_STRUCT_IN:
	case ARG_STRUCT_INOUT:
		return put_structures(call, out, arg, from);
	default:
		return put_indirect(call, out, arg, from);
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
	case ARG_EPOLL_EVENTS:
		add_bulk(call, argument_count(call, arg), 2 * NUMBER_SIZE_MAX);
		return true;
	case ARG_BLOCK_OUT:
	case ARG_FD_SET:
		call->extra += smaller(argument_size(call, arg), OPTION_SIZE_MAX);
		return arg->kind == ARG_BLOCK_OUT;
	case ARG_STRUCT_OUT:
	case ARG_STRUCT_INOUT:
	case ARG_STRUCT_LEFT:
		/* A field's number is at most twice its width. */
		call->extra += 2 * smaller(argument_size(call, arg), OPTION_SIZE_MAX);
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
	/* A length stands just after the buffer that it is for. */
	return arg->kind == ARG_LENGTH && !(call->row->flags & ROW_COMMAND) &&
	       !argument(call, argument_index(call, arg) - 1);
}

static void put_pointer(struct call *call, struct writer *out, const struct arg *arg, u64 from)
{
	size_t start = out->size;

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
	/* What came before a bad address is compared too: some calls act on that much. */
	bool good = put_pointee(call, out, arg, from);
	u32 size = (u32)(out->size - start - 1 - sizeof(size));

	if (good || (size && (arg->kind == ARG_MMSG_IN || arg->kind == ARG_MMSG_OUT))) {
		head[0] = POINTEE_BYTES;
		memcpy(head + 1, &size, sizeof(size));
	} else {
		head[0] = POINTEE_BAD;
		out->size = start + 1;
	}
}

/* Nor does it look at the size of a mask that is not there. */
static bool sizes_no_mask(const struct call *call, unsigned index)
{
	return index && call->row->args[index - 1].kind == ARG_SIGMASK &&
	       !argument(call, index - 1);
}

bool entry_encode(struct call *call, u8 *space, size_t room)
{
	call->entry = (struct writer){ .start = space, .room = room };
	call->bulk = call->extra = call->name_room = 0;
	/* Programs pass their limit on descriptors, and the kernel stops at its table's end. */
	if (call->row->args[1].kind == ARG_FD_SET)
		call->set_bits = larger(FD_SETSIZE, predict_highest(call) + 1UL);
	for (unsigned i = 0; i < CALL_ARGS; i++) {
		const struct arg *arg = &call->row->args[i];

		if (arg->kind >= ARG_FIRST_POINTER)
			put_pointer(call, &call->entry, arg, argument(call, i));
		else if (arg->kind != ARG_NONE)
			put_number(&call->entry, sizes_no_mask(call, i)
							 ? 0
							 : scalar(call, arg, argument(call, i)));
	}
	return !call->entry.failed;
}

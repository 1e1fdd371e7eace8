/*
 * Staging. A lockstep call's inputs are copied from the fetch cache into memory that the variant
 * cannot write, and the call is pointed at the copies. They are what is compared, and what the
 * kernel acts on. An input that cannot be copied is replaced by a bad address, so it is not used.
 */
#include <linux/filter.h>
#include <stdlib.h>
#include <sys/epoll.h>

#include "base/slab.h"
#include "monitor/tasks/internal.h"
#include "engine/arguments.h"

struct staging {
	struct task *task;
	bool full;
};

static struct slab_type extent_slabs = SLAB_TYPE(struct extent);

/* The first gap that is large enough, as an empty extent; or NULL. */
static struct extent *add_extent(struct task *task, u64 size)
{
	struct group *group = task->process->group;
	struct extent *next;
	u64 start = 0;

	TAILQ_FOREACH (next, &group->extents, by_address) {
		if (next->range.start - start >= size)
			break;
		start = next->range.end;
	}
	if (size > FETCH_SIZE - start)
		return NULL;

	struct extent *extent = slab_new(&extent_slabs);

	*extent = (struct extent){ .range = { start, start }, .next = task->in_hand.extents };
	task->in_hand.extents = extent;
	if (next)
		TAILQ_INSERT_BEFORE(next, extent, by_address);
	else
		TAILQ_INSERT_TAIL(&group->extents, extent, by_address);
	return extent;
}

static u64 room_after(const struct extent *extent)
{
	const struct extent *next = TAILQ_NEXT(extent, by_address);

	return (next ? next->range.start : FETCH_SIZE) - extent->range.end;
}

/* A call's last extent grows while it can, since one sendmmsg may have a million pieces. */
u8 *stage_space(struct task *task, u64 size, u64 *address)
{
	struct extent *extent = task->in_hand.extents;

	if (size >= FETCH_SIZE)
		return NULL;
	size = ROUND_UP(size + 1, 16);
	if ((!extent || room_after(extent) < size) && !(extent = add_extent(task, size)))
		return NULL;
	u64 start = extent->range.end;

	extent->range.end += size;
	*address = tasks.setup.window + WINDOW_FETCH + start;
	return task->process->group->fetch + start;
}

u64 stage_bytes(struct task *task, const void *bytes, size_t size)
{
	u64 address;
	u8 *space = stage_space(task, size, &address);

	if (!space)
		return BAD_ADDRESS;
	memcpy(space, bytes, size);
	return address;
}

u64 stage_size(const struct task *task)
{
	u64 size = 0;

	for (const struct extent *extent = task->in_hand.extents; extent; extent = extent->next)
		size += extent->range.end - extent->range.start;
	return size;
}

void stage_release(struct task *task)
{
	while (task->in_hand.extents) {
		struct extent *extent = task->in_hand.extents;

		task->in_hand.extents = extent->next;
		TAILQ_REMOVE(&task->process->group->extents, extent, by_address);
		slab_free(&extent_slabs, extent);
	}
}

/* With O_DIRECT the kernel goes by a buffer's alignment, so a file's copy has the original's. */
static u8 *space_for_copy(struct task *task, u64 from, u64 size, u64 *address)
{
	const struct call *call = &task->call;
	bool to_file = call->row->flags & ROW_CHANGES && !(call->file.flags & FILE_SOCKET);
	u64 alignment = to_file ? page_size() : 1;
	u8 *space = stage_space(task, size + alignment - 1, address);
	u64 shift = (from - *address) % alignment;

	if (!space)
		return NULL;
	*address += shift;
	return space + shift;
}

/* Replaces the address by its copy's. Returns the monitor's view of the copy, if there is one. */
static void *fetch(struct staging *staging, void *address, u64 size)
{
	u64 from, copy = BAD_ADDRESS;
	u8 last, *space = NULL;

	memcpy(&from, address, sizeof(from));
	if (!from)
		return NULL;
	/* An absurd size is the program's mistake, not a lack of room. */
	if (size < MIB ||
	    (size <= TRANSFER_MAX && task_read(staging->task, &last, from + size - 1, 1))) {
		space = space_for_copy(staging->task, from, size, &copy);
		staging->full |= !space;
	}
	if (space && !task_read(staging->task, space, from, size)) {
		space = NULL;
		copy = BAD_ADDRESS;
	}
	memcpy(address, &copy, sizeof(copy));
	return space;
}

static u64 fetch_string(struct staging *staging, u64 from, u64 limit)
{
	static u8 text[STRING_MAX + 1];
	struct writer out = { .start = text, .room = sizeof(text) };

	if (!argument_string(&staging->task->call, &out, from, limit))
		return BAD_ADDRESS;
	u64 copy = stage_bytes(staging->task, text, out.size + 1);

	staging->full |= copy == BAD_ADDRESS;
	return copy;
}

/* In one piece, the vector and then the texts, since there may be a hundred thousand. */
static u64 fetch_strings(struct staging *staging, u64 vector)
{
	struct task *task = staging->task;
	struct writer texts = { .start = task_keep(task, malloc(STRINGS_SIZE_MAX)),
				.room = STRINGS_SIZE_MAX };
	u64 count = 0, address;

	for (u64 string;; count++) {
		if (!task_read(task, &string, vector + count * sizeof(string), sizeof(string)))
			return BAD_ADDRESS;
		if (!string)
			break;
		if (!argument_string(&task->call, &texts, string, STRING_MAX)) {
			staging->full |= texts.failed;
			return BAD_ADDRESS;
		}
		put_byte(&texts, 0);
	}
	u64 vector_size = (count + 1) * sizeof(u64);
	u64 *copy = (u64 *)stage_space(task, vector_size + texts.size, &address);

	staging->full |= !copy;
	if (!copy)
		return BAD_ADDRESS;
	memcpy(copy + count + 1, texts.start, texts.size);
	for (u64 i = 0, at = 0; i < count; i++, at += strlen((char *)texts.start + at) + 1)
		copy[i] = address + vector_size + at;
	copy[count] = 0;
	return address;
}

static struct iovec *fetch_array(struct staging *staging, void *address, u64 count)
{
	return fetch(staging, address,
		     count > VECTORS_MAX ? UINT64_MAX : count * sizeof(struct iovec));
}

static void fetch_vectors(struct staging *staging, void *address, u64 count)
{
	struct iovec *vectors = fetch_array(staging, address, count);

	for (u64 i = 0; vectors && i < count; i++)
		fetch(staging, &vectors[i].iov_base, vectors[i].iov_len);
}

/* The kernel sends those before one that it cannot read. In the copy, it refuses that one. */
static void fetch_messages(struct staging *staging, const struct arg *arg, u64 *address)
{
	struct call *call = &staging->task->call;
	u64 count = argument_messages(call, arg), from = *address;
	struct msghdr first;

	*address = BAD_ADDRESS;
	if (count && !task_read(staging->task, &first, from, sizeof(first)))
		return;
	struct mmsghdr *messages =
		(struct mmsghdr *)stage_space(staging->task, count * sizeof(*messages), address);

	staging->full |= !messages;
	for (u64 i = 0; messages && i < count; i++) {
		struct msghdr *message = &messages[i].msg_hdr;

		if (!argument_message(call, from, i, message)) {
			*message = (struct msghdr){ .msg_iovlen = VECTORS_MAX + 1 };
			return;
		}
		fetch(staging, &message->msg_name, smaller(message->msg_namelen, NAME_SIZE_MAX));
		fetch(staging, &message->msg_control, message->msg_controllen);
		fetch_vectors(staging, &message->msg_iov, message->msg_iovlen);
	}
}

static void fetch_filter(struct staging *staging, u64 *address)
{
	struct sock_fprog *program = fetch(staging, address, sizeof(*program));

	if (program)
		fetch(staging, &program->filter, program->len * sizeof(*program->filter));
}

static void fetch_boxed_mask(struct staging *staging, u64 *address)
{
	u64 *box = fetch(staging, address, 2 * sizeof(*box));

	if (box)
		fetch(staging, &box[0], sizeof(u64));
}

static u64 fetch_argument(struct staging *staging, const struct arg *arg, u64 address)
{
	const struct call *call = &staging->task->call;

	switch (arg->kind) {
	case ARG_PATH:
	case ARG_STRING:
		return fetch_string(staging, address, argument_string_limit(arg));
	case ARG_STRINGS:
		return fetch_strings(staging, address);
	case ARG_BYTES_IN:
	case ARG_SOCKADDR:
	case ARG_SIGMASK:
	case ARG_DATA_IN:
	case ARG_STRUCT_IN:
		fetch(staging, &address, argument_size(call, arg));
		break;
	case ARG_EPOLL_EVENT:
		fetch(staging, &address, sizeof(struct epoll_event));
		break;
	case ARG_SOCK_FILTER:
		fetch_filter(staging, &address);
		break;
	case ARG_SIGMASK_BOX:
		fetch_boxed_mask(staging, &address);
		break;
	case ARG_IOV_OUT:
		fetch_array(staging, &address, argument_count(call, arg));
		break;
	case ARG_IOV_IN:
		fetch_vectors(staging, &address, argument_count(call, arg));
		break;
	case ARG_MSG_IN:
	case ARG_MMSG_IN:
		fetch_messages(staging, arg, &address);
		break;
	default:
		break; /* The kernel writes to it, so it cannot be read-only. */
	}
	return address;
}

/* False if there is no room, and then the call is as it was. */
bool stage_arguments(struct task *task)
{
	struct staging staging = { .task = task };
	struct call *call = &task->call;
	u64 copies[CALL_ARGS];

	for (unsigned i = 0; i < CALL_ARGS; i++) {
		copies[i] = argument(call, i);
		if (call->row->args[i].kind >= ARG_FIRST_POINTER && copies[i] &&
		    !decoded_made(&call->decoded, i))
			copies[i] = fetch_argument(&staging, &call->row->args[i], copies[i]);
	}
	for (unsigned i = 0; i < CALL_ARGS && !staging.full; i++)
		if (copies[i] != argument(call, i))
			call_redirect(call, i, copies[i]);
	return !staging.full;
}

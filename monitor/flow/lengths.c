#include "monitor/flow/lengths.h"

#include <stdlib.h>

#include "engine/arguments.h"

/* An entry, taken apart. See proto/record.h for its form. */
struct parted_entry {
	struct writer rest;
	u64 total;
};

static void take_length(struct parted_entry *entry, struct reader *in)
{
	entry->total += smaller((u64)get_number(in), TRANSFER_MAX);
}

static void part_message(struct parted_entry *entry, struct reader *in)
{
	put_number(&entry->rest, get_number(in));
	u64 vectors = (u64)get_number(in);

	put_number(&entry->rest, get_number(in));
	while (vectors-- && !in->failed)
		take_length(entry, in);
}

static void part_pointer(struct parted_entry *entry, struct reader *in, u8 kind)
{
	u8 pointee = get_byte(in);
	const u8 *head = pointee == POINTEE_BYTES ? get_bytes(in, sizeof(u32)) : NULL;
	u32 size;

	put_byte(&entry->rest, pointee);
	if (!head)
		return;
	memcpy(&size, head, sizeof(size));
	struct reader own = { .at = get_bytes(in, size), .left = size };

	if (!own.at)
		return;
	if (kind == ARG_MSG_IN || kind == ARG_MSG_OUT)
		part_message(entry, &own);
	while ((kind == ARG_IOV_IN || kind == ARG_IOV_OUT) && own.left && !own.failed)
		take_length(entry, &own);
	put_number(&entry->rest, (s64)own.left);
	put_bytes(&entry->rest, own.at, own.left);
	in->failed |= own.failed;
}

/* Every call that transfers bytes has them as argument 1. What argument 2 counts is left out. */
static struct parted_entry part(struct task *task, const u8 *bytes, u64 size)
{
	const struct arg *args = task->call.row->args;
	struct parted_entry entry = { .rest = { task_keep(task, malloc(size + 1)), .room = size } };
	struct reader in = { .at = bytes, .left = size };

	for (unsigned i = 0; i < CALL_ARGS; i++) {
		if (args[i].kind >= ARG_FIRST_POINTER)
			part_pointer(&entry, &in, args[i].kind);
		else if (i == args[1].ref &&
			 (args[1].kind == ARG_IOV_IN || args[1].kind == ARG_IOV_OUT))
			get_number(&in);
		else if (i == args[1].ref &&
			 (args[1].kind == ARG_DATA_IN || args[1].kind == ARG_BYTES_OUT))
			take_length(&entry, &in);
		else if (args[i].kind != ARG_NONE)
			put_number(&entry.rest, get_number(&in));
	}
	entry.rest.failed |= in.failed || in.left;
	return entry;
}

bool lengths_alone_differ(struct task *task, const struct received *record)
{
	const struct record *header = &record->header;
	const struct writer *entry = &task->call.entry;

	if (header->entry_size > header->size - sizeof(*header))
		return false;
	struct parted_entry leaders =
		part(task, record->bytes + sizeof(*header), header->entry_size);
	struct parted_entry own = part(task, entry->start, entry->size);

	if (leaders.rest.failed || own.rest.failed || leaders.rest.size != own.rest.size ||
	    memcmp(leaders.rest.start, own.rest.start, own.rest.size) != 0)
		return false;
	task->in_hand.is_resized = true;
	task->in_hand.leaders_bulk = leaders.total;
	return true;
}

/* While the leader has bytes left, so must this variant, or it would make one call fewer. */
u64 lengths_convert(u64 count, u64 leaders_size, u64 own_size)
{
	return count >= leaders_size ? own_size : smaller(count, own_size ? own_size - 1 : 0);
}

#include "engine/transfer.h"

#include "engine/host.h"

void transfer_store(struct transfer *t, u64 to, const void *from, u64 size)
{
	t->unfit |= !from || !host_write(t->call, to, from, size);
}

/*
 * A record holds the number of bytes that are missing from a buffer's end, and then the others.
 * Memory that the leader cannot read, the kernel did not write. Returns the bytes in the record.
 */
static u8 *put_start(struct transfer *t, u64 at, u64 size, u64 written)
{
	size_t start = t->out->size;

	put_number(t->out, (s64)(size - written));
	if (argument_bytes(t->call, t->out, at, written))
		return t->out->start + t->out->size - written;
	t->out->size = start;
	put_number(t->out, (s64)size);
	return NULL;
}

static u64 get_written(struct transfer *t, u64 size)
{
	return size - smaller((u64)get_number(t->in), size);
}

void carry_start(struct transfer *t, u64 at, u64 size, u64 written)
{
	if (t->out)
		put_start(t, at, size, written);
	else if ((written = get_written(t, size)))
		transfer_store(t, at, get_bytes(t->in, written), written);
}

void carry_bytes(struct transfer *t, u64 at, u64 size)
{
	carry_start(t, at, size, size);
}

/* For the bytes that have just been put. */
static void guide_add(struct transfer *t, enum guide_kind kind, u64 size)
{
	struct guide *guide = t->guide;

	if (guide->end.parts == GUIDE_PARTS_MAX)
		guide->end.incomplete = true;
	else
		guide->parts[guide->end.parts++] =
			(struct guide_part){ (t->out->size - size) & GUIDE_AT_MASK, kind,
					     (u32)size };
}

void guide_next_message(struct transfer *t)
{
	if (t->guide)
		guide_add(t, GUIDE_MESSAGE, 0);
}

void carry_data(struct transfer *t, u64 at, u64 size)
{
	u64 written = t->call->discards ? 0 : size;

	if (!t->guide)
		carry_start(t, at, size, written);
	else if (put_start(t, at, size, written))
		guide_add(t, GUIDE_DATA, written);
}

void carry_name(struct transfer *t, u64 at, u64 size, u64 room)
{
	if (!t->guide || size > room)
		carry_bytes(t, at, smaller(size, room));
	else if (put_start(t, at, size, size))
		guide_add(t, GUIDE_NAME, size);
}

void carry_vectors(struct transfer *t, u64 vectors, u64 count, u64 size)
{
	struct iovec vector;

	for (u64 i = 0; size && i < smaller(count, VECTORS_MAX); i++) {
		if (!argument_vector(t->call, vectors, i, &vector))
			return;
		u64 part = smaller(size, vector.iov_len);

		carry_data(t, (u64)vector.iov_base, part);
		size -= part;
	}
}

/* An item that makes no sense takes the rest, and has no gap. */
static struct item item_at(const struct arg *arg, const u8 *bytes, u64 left, item_measure *measure)
{
	struct item item = measure(arg, bytes, left);

	if (!item.size || item.size > left || item.gap_end > item.size ||
	    item.gap_start > item.gap_end)
		return (struct item){ left, left, left };
	return item;
}

static void put_items(struct transfer *t, const struct arg *arg, u64 at, u64 size,
		      item_measure *measure)
{
	u8 *bytes = put_start(t, at, size, size);

	for (u64 done = 0; bytes && done < size;) {
		struct item item = item_at(arg, bytes + done, size - done, measure);

		memset(bytes + done + item.gap_start, 0, item.gap_end - item.gap_start);
		done += item.size;
	}
}

static void get_items(struct transfer *t, const struct arg *arg, u64 at, u64 size,
		      item_measure *measure)
{
	const u8 *bytes = get_bytes(t->in, size);
	u64 stored = 0;

	for (u64 done = 0; bytes && done < size && !t->unfit;) {
		struct item item = item_at(arg, bytes + done, size - done, measure);

		if (item.gap_start < item.gap_end) {
			transfer_store(t, at + stored, bytes + stored,
				       done + item.gap_start - stored);
			stored = done + item.gap_end;
		}
		done += item.size;
	}
	if (bytes && stored < size)
		transfer_store(t, at + stored, bytes + stored, size - stored);
}

/* The record has zeros in the gaps, and a follower steps over them. */
void carry_items(struct transfer *t, const struct arg *arg, u64 at, u64 size, item_measure *measure)
{
	if (t->out)
		put_items(t, arg, at, size, measure);
	else
		get_items(t, arg, at, get_written(t, size), measure);
}

u64 carry_integer(struct transfer *t, u64 at, size_t width)
{
	u64 value = 0;

	if (t->out)
		host_read(t->call, &value, at, width);
	value = (u64)carry_number(t, (s64)value);
	if (t->in)
		transfer_store(t, at, &value, width);
	return value;
}

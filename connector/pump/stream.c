#include "connector/pump/stream.h"

#include <limits.h>
#include <linux/futex.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/order.h"
#include "base/slab.h"
#include "connector/pump/polls.h"
#include "connector/pump/role.h"

static struct slab_type stream_slabs = SLAB_TYPE(struct stream);
static void *by_id;
static LIST_HEAD(, stream) streams;

_Static_assert(offsetof(struct stream, id) == 0, "a number serves as a key");

struct stream *stream_find(u32 id)
{
	struct stream **found = tfind(&id, &by_id, compare_u32);

	return found ? *found : NULL;
}

struct stream *stream_next(const struct stream *stream)
{
	return stream ? LIST_NEXT(stream, entry) : LIST_FIRST(&streams);
}

struct stream *stream_get(u32 id)
{
	struct stream *stream = stream_find(id);

	if (stream)
		return stream;
	stream = slab_new(&stream_slabs);
	stream->id = id;
	must(tsearch(stream, &by_id, compare_u32));
	LIST_INSERT_HEAD(&streams, stream, entry);
	return stream;
}

static void *map(int buffer, size_t size, size_t offset)
{
	void *mapping = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, buffer, (off_t)offset);

	return mapping == MAP_FAILED ? NULL : mapping;
}

bool stream_map(struct stream *stream, int buffer)
{
	if (stream->cursors)
		return false;
	stream->cursors = map(buffer, sizeof(*stream->cursors), BUFFER_CONTROL);
	stream->ring = map(buffer, RING_SIZE, BUFFER_RING);
	stream->kept = map(buffer, KEPT_SIZE, BUFFER_KEPT);
	stream->open = stream->cursors && stream->ring && stream->kept;
	return stream->open;
}

void stream_close(struct stream *stream)
{
	stream->open = false;
	poll_cancel(stream);
	stream_release(stream);
}

void stream_release(struct stream *stream)
{
	bool needed = stream->open, remembered = false;

	for (unsigned i = 0; i < FOLLOWERS_MAX; i++) {
		const struct lane *lane = &stream->lanes[i];

		needed |= lane->queued && !lane->owed;
		remembered |= lane->open || lane->owed || lane->queued;
	}
	if (needed)
		return;
	if (stream->cursors)
		munmap(stream->cursors, sizeof(*stream->cursors));
	if (stream->ring)
		munmap(stream->ring, RING_SIZE);
	if (stream->kept)
		munmap((void *)stream->kept, KEPT_SIZE);
	stream->cursors = NULL;
	stream->kept = stream->ring = NULL;
	if (remembered)
		return;
	tape_trim(&stream->tape, UINT64_MAX);
	tdelete(stream, &by_id, compare_u32);
	LIST_REMOVE(stream, entry);
	slab_free(&stream_slabs, stream);
}

void streams_forget_peer(unsigned peer)
{
	for (struct stream *stream = LIST_FIRST(&streams), *next; stream; stream = next) {
		next = LIST_NEXT(stream, entry);
		stream->lanes[peer] = (struct lane){ 0 };
		if (pump.role->peer_lost)
			pump.role->peer_lost(stream);
		stream_release(stream);
	}
}

bool stream_ring_bell(struct stream *stream)
{
	u32 waiter = shared_swap(&stream->cursors->waiting, WAITER_NONE);

	if (waiter == WAITER_NONE)
		return false;
	shared_add(&stream->cursors->bell, 1);
	if (waiter == WAITER_MONITOR)
		pump_report(FRAME_MOVED, stream->id, NULL, 0);
	else
		syscall(SYS_futex, &stream->cursors->bell, FUTEX_WAKE, INT_MAX, NULL, NULL, 0);
	return true;
}

void stream_tampered(struct stream *stream)
{
	stream->tampered = true;
	poll_cancel(stream);
	pump_report(FRAME_TAMPERED, stream->id, NULL, 0);
}

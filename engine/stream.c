/* The variant's side of the rings. Only the holder of the turn uses it. */
#include "engine/stream.h"

#include "base/order.h"
#include "engine/host.h"

void stream_flush(struct call *call)
{
	struct control *control = call->seat->control;

	shared_add(&control->cursors.knocks, 1);
	/* Only its monitor can tell the leader how far a follower has got. */
	if (load_acquire(&control->cursors.listens) && !load_acquire(&control->awaited))
		host_wake(&control->cursors.knocks);
	else
		host_nudge(call);
}

/* Sleeps until that cursor is moved on from where it was seen, by one who rings the bell. */
bool stream_await_cursor(struct call *call, const u64 *cursor, u64 seen)
{
	struct cursors *cursors = &call->seat->control->cursors;
	u32 bell = load_acquire(&cursors->bell);

	shared_swap(&cursors->waiting, WAITER_TASK);
	return load_acquire(cursor) != seen || host_wait(call, &cursors->bell, bell);
}

/* Does not give up if the task dies: a record that was begun must be ended. */
static void await_room(struct call *call, u64 end, const u64 *tail, u64 capacity)
{
	bool stalled = false;

	for (u64 seen; end - (seen = load_acquire(tail)) > capacity; stalled = true) {
		if (!stalled) {
			call->seat->control->stalls++;
			stream_flush(call);
		}
		stream_await_cursor(call, tail, seen);
	}
}

u8 *stream_reserve(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;
	u64 head = cursors->head;

	await_room(call, head + size, &cursors->tail, RING_SIZE);
	return call->seat->ring + head % RING_SIZE;
}

u8 *kept_reserve(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;
	u64 head = cursors->kept_head;

	await_room(call, head + ROUND_UP(size, 64), &cursors->kept_tail, KEPT_SIZE);
	return call->seat->kept + head % KEPT_SIZE;
}

void kept_commit(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;

	store_release(&cursors->kept_head, cursors->kept_head + ROUND_UP(size, 64));
}

void stream_commit(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;

	shared_swap(&cursors->head, cursors->head + size);
	if (load_acquire(&cursors->idle) && shared_swap(&cursors->idle, 0))
		stream_flush(call);
}

/* Has the stream sent at once, and acknowledged as soon as it has been checked. */
void stream_prompt(struct call *call)
{
	struct cursors *cursors = &call->seat->control->cursors;
	struct record record = { .size = sizeof(record), .type = RECORD_CONFIRM };

	memcpy(stream_reserve(call, sizeof(record)), &record, sizeof(record));
	shared_swap(&cursors->head, cursors->head + sizeof(record));
	call->seat->control->confirmations++;
	stream_flush(call);
}

/* Waits until that many bytes, at most half the ring, can be read. */
const u8 *stream_peek(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;
	u64 tail = cursors->tail;

	for (u64 head; (head = load_acquire(&cursors->head)) - tail < size;)
		if (!stream_await_cursor(call, &cursors->head, head))
			return NULL;
	return call->seat->ring + tail % RING_SIZE;
}

void stream_consume(struct call *call, u64 size)
{
	struct cursors *cursors = &call->seat->control->cursors;

	store_release(&cursors->tail, cursors->tail + size);
}

/*
 * Waits for this task's next record and copies its header. Followers take turns in the order of
 * the records: whoever finds another task's at the front gives that task the turn.
 */
bool stream_await(struct call *call, struct record *record)
{
	/* Each task can add one in a row. More are forged, and must not keep a monitor here. */
	u32 confirmations = 0;

	while (turn_await(call)) {
		const u8 *front = stream_peek(call, sizeof(*record));

		if (!front)
			break;
		memcpy(record, front, sizeof(*record));
		if (record->type == RECORD_CONFIRM) {
			if (++confirmations > SLOT_COUNT)
				return true;
			stream_consume(call, sizeof(*record));
			stream_flush(call);
		} else if (record->task % SLOT_COUNT != call->seat->task) {
			/* By the slot that it would get: giving it to itself, a task would spin. */
			turn_give(call, record->task);
			confirmations = 0;
		} else {
			return true;
		}
	}
	return false;
}

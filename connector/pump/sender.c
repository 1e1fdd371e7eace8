/* The leader's role: it sends each ring to every follower, and frees what all have consumed. */
#include <string.h>

#include "base/order.h"
#include "connector/pump/role.h"

/* A stream is idle after polls 1, 2, 4 and 8 ms apart have found nothing. */
#define QUIET_POLLS 4

/*
 * Each batch takes a core from somebody on both hosts. So after this many polls in a row have found
 * records that nobody waited for, they are further apart, as long as three batches fit the rings.
 */
#define STEADY_POLLS 8
#define BATCHES_IN_FLIGHT 3

static unsigned batch_ms(const struct stream *stream)
{
	return stream->steady == STEADY_POLLS ? STEADY_BATCH_MS : 1;
}

static void keep_busy(struct stream *stream, bool steady)
{
	bool slowed = stream->quiet || stream->steady == STEADY_POLLS;

	if (stream->quiet >= QUIET_POLLS)
		store_release(&stream->cursors->idle, 0);
	stream->steady = steady ? (unsigned)smaller(stream->steady + 1, STEADY_POLLS) : 0;
	if (slowed || !ev_is_active(&stream->timer))
		stream_poll_every(stream, batch_ms(stream));
	stream->quiet = 0;
}

/* A follower that has not opened the stream yet holds it at its start. */
static void publish_tail(struct stream *stream)
{
	struct positions least = stream->head;

	for (unsigned i = 0; i < FOLLOWERS_MAX; i++) {
		if (!peers[i].counts)
			continue;
		/* Held output goes by the tail, so a loss must not look like a confirmation. */
		if (!peers[i].present)
			return;
		least.ring = smaller(least.ring, stream->lanes[i].acknowledged.ring);
		least.kept = smaller(least.kept, stream->lanes[i].acknowledged.kept);
	}
	if (positions_equal(least, stream->tail))
		return;
	stream->tail = least;
	store_release(&stream->cursors->kept_tail, least.kept);
	store_release(&stream->cursors->tail, least.ring);
	if (stream_ring_bell(stream))
		keep_busy(stream, false);
}

static void offer(struct peer *peer, struct stream *stream)
{
	const struct lane *lane = &stream->lanes[peer->index];

	if (lane->open && lane->sent < stream->head.ring)
		peer_schedule(peer, stream);
}

/* Takes note of what the variant has added. Returns whether there was anything. */
static bool collect(struct stream *stream)
{
	struct positions head, limit = { stream->tail.ring + RING_SIZE, UINT64_MAX };

	/* In this order, so that the kept head covers every record below the head. */
	head.ring = load_acquire(&stream->cursors->head);
	head.kept = load_acquire(&stream->cursors->kept_head);
	if (positions_equal(head, stream->head))
		return false;
	if (!positions_between(stream->head, head, limit)) {
		stream_tampered(stream);
		return false;
	}
	stream->head = head;
	clerk_read(stream->clerk, stream->ring, head.ring);
	pump.counters->lag_bytes_max =
		larger(pump.counters->lag_bytes_max, head.ring - stream->tail.ring);
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		offer(&peers[i], stream);
	publish_tail(stream);
	return true;
}

static void sender_flush(struct stream *stream)
{
	keep_busy(stream, false);
	collect(stream);
}

static void sender_open(struct stream *stream)
{
	stream->clerk = clerk_start(pump.ledger, stream->id);
	sender_flush(stream);
}

static bool can_slow_down(const struct stream *stream, struct positions before)
{
	u64 growth = BATCHES_IN_FLIGHT * STEADY_BATCH_MS / batch_ms(stream);

	return stream->quiet == 1 && stream->head.ring - before.ring <= RING_SIZE / growth &&
	       stream->head.kept - before.kept <= KEPT_SIZE / growth;
}

static void sender_poll(struct stream *stream)
{
	struct positions before = stream->head;

	/* Set before the last look, so that a later record is sure to find it set. */
	if (++stream->quiet == QUIET_POLLS) {
		store_release(&stream->cursors->idle, 1);
		full_fence();
	}
	if (collect(stream))
		keep_busy(stream, can_slow_down(stream, before));
	else if (stream_moves(stream) && stream->quiet < QUIET_POLLS)
		stream_poll_every(stream, 1U << stream->quiet);
}

static void sender_close(struct stream *stream)
{
	if (stream_moves(stream))
		collect(stream);
	clerk_stop(stream->clerk);
	stream->clerk = NULL;
}

static void sender_serve(struct peer *peer, struct stream *stream, struct queue *outbox)
{
	struct lane *lane = &stream->lanes[peer->index];

	while (lane->open && lane->sent < stream->head.ring) {
		u64 offset = lane->sent % RING_SIZE;
		u64 size = smaller(smaller(stream->head.ring - lane->sent, RING_SIZE - offset),
				   DATA_SIZE_MAX);
		u8 *body = frame_add(outbox, FRAME_DATA, stream->id, POSITIONS_SIZE + size);

		lane->sent += size;
		positions_put(body, (struct positions){ lane->sent, stream->head.kept });
		memcpy(body + POSITIONS_SIZE, stream->ring + offset, size);
	}
}

static const char *open_lane(struct peer *peer, u32 id)
{
	if (peer->open_streams == PEER_STREAMS_MAX)
		return "opened too many streams";

	struct stream *stream = stream_get(id);

	stream->lanes[peer->index].open = true;
	peer->open_streams++;
	if (stream_moves(stream))
		offer(peer, stream);
	return NULL;
}

/* What it acknowledged last still holds the stream: closing is no way to pass records unchecked. */
static const char *close_lane(struct peer *peer, struct stream *stream)
{
	stream->lanes[peer->index].open = false;
	peer->open_streams--;
	stream_release(stream);
	return NULL;
}

static const char *acknowledge(struct lane *lane, struct stream *stream, struct positions tail)
{
	struct positions sent = { lane->sent, stream->head.kept };

	if (!positions_between(lane->acknowledged, tail, sent))
		return "acknowledged bytes out of turn";
	lane->acknowledged = tail;
	if (stream_moves(stream))
		publish_tail(stream);
	return NULL;
}

static const char *sender_receive(struct peer *peer, const struct frame *frame)
{
	struct stream *stream = stream_find(frame->subject);

	if (!stream || !stream->lanes[peer->index].open)
		return frame->type == FRAME_OPEN && !frame->size ? open_lane(peer, frame->subject)
								 : MALFORMED;
	if (frame->type == FRAME_ACK && frame->size == POSITIONS_SIZE)
		return acknowledge(&stream->lanes[peer->index], stream, positions_get(frame->body));
	return frame->type == FRAME_CLOSE && !frame->size ? close_lane(peer, stream) : MALFORMED;
}

const struct pump_role sender_role = {
	.open = sender_open,
	.flush = sender_flush,
	.close = sender_close,
	.poll = sender_poll,
	.receive = sender_receive,
	.serve = sender_serve,
	.peer_lost = publish_tail,
};

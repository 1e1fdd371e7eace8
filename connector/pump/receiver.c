/*
 * A follower's role: it fills each ring, and tells the leader what the variant has consumed.
 *
 * Each acknowledgement wakes the leader's connector. So while frames keep coming they are rare,
 * and the arrivals stand in for the timer. When frames stop, the leader may be waiting for room.
 */
#include <string.h>

#include "base/order.h"
#include "connector/pump/polls.h"
#include "connector/pump/role.h"

#define LEADER (&peers[0])
#define ARRIVALS_PER_ACK 32
#define SHARE_PER_ACK 8
/* Each is longer than the gap between batches: of a stream that fills the rings, and of any. */
#define SHORT_PAUSE_MS 2
#define LONG_PAUSE_MS (2 * STEADY_BATCH_MS)
/* Polls of a variant that consumes nothing slow down to one in 128 ms. */
#define QUIET_MAX 7

/* Takes note of what the variant has consumed. Returns whether there was anything. */
static bool collect(struct stream *stream)
{
	struct positions tail;

	tail.ring = load_acquire(&stream->cursors->tail);
	tail.kept = load_acquire(&stream->cursors->kept_tail);
	if (positions_equal(tail, stream->tail))
		return false;
	if (!positions_between(stream->tail, tail, stream->head)) {
		stream_tampered(stream);
		return false;
	}
	stream->tail = tail;
	return true;
}

static void acknowledge(struct stream *stream)
{
	if (!positions_equal(stream->tail, stream->lanes[0].acknowledged))
		peer_schedule(LEADER, stream);
}

static bool acknowledgement_is_due(const struct stream *stream)
{
	struct positions last = stream->lanes[0].acknowledged;

	/* Held output waits for it, even if the leader is too busy to ask. */
	return load_acquire(&stream->cursors->voucher) != stream->lanes[0].voucher ||
	       stream->arrivals >= ARRIVALS_PER_ACK ||
	       stream->tail.ring - last.ring >= RING_SIZE / SHARE_PER_ACK ||
	       stream->tail.kept - last.kept >= KEPT_SIZE / SHARE_PER_ACK;
}

/* It asks for at most half of a ring at once. */
static bool leader_may_wait(const struct stream *stream)
{
	struct positions last = stream->lanes[0].acknowledged;

	return stream->head.ring - last.ring > RING_SIZE / 2 ||
	       stream->head.kept - last.kept > KEPT_SIZE / 2;
}

static void receiver_open(struct stream *stream)
{
	peer_send(LEADER, FRAME_OPEN, stream->id, NULL, 0);
}

static void receiver_flush(struct stream *stream)
{
	collect(stream);
	acknowledge(stream);
}

static void receiver_close(struct stream *stream)
{
	if (stream_moves(stream))
		receiver_flush(stream);
	peer_send(LEADER, FRAME_CLOSE, stream->id, NULL, 0);
}

static void receiver_poll(struct stream *stream)
{
	stream->quiet = collect(stream) ? 0 : (unsigned)smaller(stream->quiet + 1, QUIET_MAX);
	acknowledge(stream);
	if (stream_moves(stream) && !positions_equal(stream->tail, stream->head))
		poll_every(stream, 1U << stream->quiet);
}

/* Read after the tail, so that it covers every write before that. */
static void put_voucher(struct lane *lane, const struct stream *stream, struct queue *outbox)
{
	u64 voucher = load_acquire(&stream->cursors->voucher);

	if (voucher != lane->voucher)
		frame_put(outbox, FRAME_VOUCHER, stream->id, &voucher, sizeof(voucher));
	lane->voucher = voucher;
}

static void receiver_serve(struct peer *peer, struct stream *stream, struct queue *outbox)
{
	put_voucher(&stream->lanes[peer->index], stream, outbox);
	positions_put(frame_add(outbox, FRAME_ACK, stream->id, POSITIONS_SIZE), stream->tail);
	stream->lanes[peer->index].acknowledged = stream->tail;
	stream->arrivals = 0;
}

static void append(struct stream *stream, struct positions head, const u8 *bytes, size_t size)
{
	memcpy(stream->ring + stream->head.ring % RING_SIZE, bytes, size);
	stream->head = head;
	store_release(&stream->cursors->kept_head, head.kept);
	store_release(&stream->cursors->head, head.ring);
	stream_ring_bell(stream);

	stream->quiet = 0;
	stream->arrivals++;
	poll_after(stream, leader_may_wait(stream) ? SHORT_PAUSE_MS : LONG_PAUSE_MS);
	collect(stream);
	if (acknowledgement_is_due(stream))
		acknowledge(stream);
}

static const char *receiver_receive(struct peer *peer, const struct frame *frame)
{
	struct stream *stream = stream_find(frame->subject);

	if (frame->type != FRAME_DATA || frame->size <= POSITIONS_SIZE)
		return MALFORMED;
	if (!stream || !stream_moves(stream))
		return NULL;

	struct positions head = positions_get(frame->body);
	size_t size = frame->size - POSITIONS_SIZE;

	if (head.ring != stream->head.ring + size || head.kept < stream->head.kept ||
	    size > RING_SIZE - stream->head.ring % RING_SIZE)
		return MALFORMED;
	if (head.ring - stream->lanes[peer->index].acknowledged.ring > RING_SIZE)
		return "sent more than the buffer holds";
	append(stream, head, frame->body + POSITIONS_SIZE, size);
	return NULL;
}

const struct pump_role receiver_role = {
	.open = receiver_open,
	.flush = receiver_flush,
	.close = receiver_close,
	.poll = receiver_poll,
	.receive = receiver_receive,
	.serve = receiver_serve,
};

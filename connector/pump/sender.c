/* The leader's role: it sends each ring to every follower, and frees what all have consumed. */
#include <string.h>

#include "base/order.h"
#include "connector/pump/catch-up.h"
#include "connector/pump/polls.h"
#include "connector/pump/role.h"
#include "connector/pump/tap.h"

/* A stream is idle after polls 1, 2, 4 and 8 ms apart have found nothing. */
#define QUIET_POLLS 4

/*
 * Each batch takes a core from somebody on both hosts. So after this many polls in a row have found
 * records that nobody waited for, they are further apart, as long as three batches fit the rings.
 */
#define STEADY_POLLS 8
#define BATCHES_IN_FLIGHT 3

static void (*tap)(const struct tapped *tapped);

void connector_tap(void (*function)(const struct tapped *tapped))
{
	tap = function;
}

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
	if (slowed || !stream->poll_us)
		poll_every(stream, batch_ms(stream));
	stream->quiet = 0;
}

/* The monitor sends held output, once it has checked that against the vouchers. */
static void report_confirmation(const struct stream *stream)
{
	struct confirmation confirmation = { .position = stream->tail.ring };

	for (unsigned i = 0; i < FOLLOWERS_MAX; i++) {
		confirmation.peers |= (u64)(peers[i].counts && peers[i].pace != PACE_BEHIND) << i;
		confirmation.vouchers[i] = stream->lanes[i].voucher;
	}
	pump_report(FRAME_CONFIRMED, stream->id, &confirmation, sizeof(confirmation));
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
		if (peers[i].pace == PACE_BEHIND)
			continue;
		least.ring = smaller(least.ring, stream->lanes[i].acknowledged.ring);
		least.kept = smaller(least.kept, stream->lanes[i].acknowledged.kept);
	}
	/* One that has just joined is still below the tail. */
	least.ring = larger(least.ring, stream->tail.ring);
	least.kept = larger(least.kept, stream->tail.kept);
	if (positions_equal(least, stream->tail))
		return;
	least = catch_up_save(stream, least);
	if (positions_equal(least, stream->tail))
		return;
	bool holds = load_acquire(&stream->cursors->held_end) > stream->tail.ring;

	stream->tail = least;
	if (holds)
		report_confirmation(stream);
	store_release(&stream->cursors->kept_tail, least.kept);
	store_release(&stream->cursors->tail, least.ring);
	if (stream_ring_bell(stream))
		keep_busy(stream, false);
}

/* How much that follower may be sent now. Its ring is no larger for its being behind. */
static u64 sendable(const struct peer *peer, const struct stream *stream)
{
	const struct lane *lane = &stream->lanes[peer->index];
	u64 end = smaller(stream->head.ring, lane->acknowledged.ring + RING_SIZE);

	if (peer->pace == PACE_BEHIND)
		end = smaller(end, lane->granted);
	if (!lane->open || (peer->pace != PACE_IN_STEP && spool_fault()))
		return 0;
	return end - smaller(end, lane->sent);
}

static void offer(struct peer *peer, struct stream *stream)
{
	if ((stream_moves(stream) || stream->lanes[peer->index].owed) && sendable(peer, stream))
		peer_schedule(peer, stream);
}

void sender_reconsider(struct stream *stream)
{
	catch_up_trim(stream);
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		offer(&peers[i], stream);
	if (stream_moves(stream))
		publish_tail(stream);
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
	if (tap)
		tap(&(struct tapped){ stream->id, stream->ring, stream->kept, stream->head, head,
				      &stream->mark });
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
		poll_every(stream, 1U << stream->quiet);
}

static void sender_close(struct stream *stream)
{
	if (stream_moves(stream))
		collect(stream);
	catch_up_save_all(stream);
	clerk_stop(stream->clerk);
	stream->clerk = NULL;
}

/* Cuts the size down to one frame's. NULL if the spool fails. */
static const u8 *find_bytes(const struct stream *stream, u64 position, u64 *size)
{
	static u8 spooled[DATA_SIZE_MAX];
	const struct tape *tape = &stream->tape;

	*size = smaller(smaller(*size, RING_SIZE - position % RING_SIZE), DATA_SIZE_MAX);
	if (position < tape->start || position >= tape->end)
		return stream->ring ? stream->ring + position % RING_SIZE : NULL;
	*size = smaller(*size, tape->end - position);
	return tape_read(tape, position, spooled, *size) ? spooled : NULL;
}

static void sender_serve(struct peer *peer, struct stream *stream, struct queue *outbox)
{
	struct lane *lane = &stream->lanes[peer->index];

	for (u64 size; (size = sendable(peer, stream)); lane->sent += size) {
		const u8 *bytes = find_bytes(stream, lane->sent, &size);

		if (!bytes)
			break;
		u8 *body = frame_add(outbox, FRAME_DATA, stream->id, POSITIONS_SIZE + size);

		positions_put(body, (struct positions){ lane->sent + size, stream->head.kept });
		memcpy(body + POSITIONS_SIZE, bytes, size);
	}
	catch_up_trim(stream);
}

static const char *open_lane(struct peer *peer, u32 id)
{
	if (peer->open_streams == PEER_STREAMS_MAX)
		return "opened too many streams";

	struct stream *stream = stream_get(id);

	/* What it had not been sent may be gone from the spool. */
	if (stream->lanes[peer->index].closed)
		return "opened a stream that it had closed";
	stream->lanes[peer->index].open = true;
	peer->open_streams++;
	offer(peer, stream);
	return NULL;
}

/* What it acknowledged last still holds the stream: closing is no way to pass records unchecked. */
static const char *close_lane(struct peer *peer, struct stream *stream)
{
	struct lane *lane = &stream->lanes[peer->index];

	lane->open = lane->owed = false;
	lane->closed = true;
	peer->open_streams--;
	catch_up_trim(stream);
	stream_release(stream);
	return NULL;
}

static const char *acknowledge(struct peer *peer, struct stream *stream, struct positions tail)
{
	struct lane *lane = &stream->lanes[peer->index];
	struct positions sent = { lane->sent, stream->head.kept };

	if (!positions_between(lane->acknowledged, tail, sent))
		return "acknowledged bytes out of turn";
	lane->acknowledged = tail;
	offer(peer, stream);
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
		return acknowledge(peer, stream, positions_get(frame->body));
	if (frame->type == FRAME_VOUCHER && frame->size == sizeof(u64)) {
		memcpy(&stream->lanes[peer->index].voucher, frame->body, sizeof(u64));
		return NULL;
	}
	return frame->type == FRAME_CLOSE && !frame->size ? close_lane(peer, stream) : MALFORMED;
}

const struct pump_role sender_role = {
	.open = sender_open,
	.flush = sender_flush,
	.close = sender_close,
	.poll = sender_poll,
	.receive = sender_receive,
	.serve = sender_serve,
	.peer_lost = sender_reconsider,
};

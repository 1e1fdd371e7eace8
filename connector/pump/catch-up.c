#include "connector/pump/catch-up.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "connector/pump/role.h"

#define LOOK_SECONDS 0.01

/*
 * A follower catches up in rounds, each of which ends when it has checked all that there was at its
 * start. A round's length is how long the program would pause if it had to wait for that follower.
 * It is near after a short one, or after a bearable one if they have stopped getting shorter.
 */
#define SHORT_ROUND_SECONDS 0.1
#define BEARABLE_ROUND_SECONDS 1.0

static ev_timer looking, closing;

static bool anyone_is(enum pace pace)
{
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		if (peers[i].present && peers[i].pace == pace)
			return true;
	return false;
}

/* The first byte that a follower of that pace, or a slower one, has yet to be sent. */
static u64 first_unsent(const struct stream *stream, enum pace pace)
{
	u64 first = UINT64_MAX;

	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		if (peers[i].present && peers[i].pace >= pace && !stream->lanes[i].closed)
			first = smaller(first, stream->lanes[i].sent);
	return first;
}

void catch_up_trim(struct stream *stream)
{
	tape_trim(&stream->tape, first_unsent(stream, PACE_JOINING));
}

static void keep_last_read(const struct stream *stream)
{
	if (stream->last_read.size && stream->last_read.position >= stream->tail.kept)
		spool_keep_read(&stream->last_read, stream->kept);
}

/*
 * A follower acknowledges the record of a local read before it asks for the bytes, and the link may
 * fail in between. So even while nobody is behind, the last read below the tail is remembered.
 */
static void save_reads(struct stream *stream, u64 end, bool needed)
{
	do
		if (needed)
			keep_last_read(stream);
	while (reads_next(stream->ring, &stream->reads_mark, end, &stream->last_read));
}

static void save_records(struct stream *stream, u64 end)
{
	u64 from =
		tape_is_empty(&stream->tape) ? first_unsent(stream, PACE_BEHIND) : stream->tape.end;

	if (from < end)
		tape_append(&stream->tape, stream->ring, from, end);
}

/*
 * Bytes enter the kept ring before their record enters the stream, and must not be given up until
 * that has been seen. So the records are read as far as they go by now. That leaves the bytes of
 * one call at most, and those are held back. No call needs more room than then remains.
 */
struct positions catch_up_save(struct stream *stream, struct positions tail)
{
	if (!anyone_is(PACE_BEHIND)) {
		if (pump.rejoin_ms)
			save_reads(stream, tail.ring, false);
		return tail;
	}
	u64 head = load_acquire(&stream->cursors->head);
	u64 settled = stream->head.kept - smaller(stream->head.kept, KEPT_MAX);

	save_reads(stream, smaller(head, stream->tail.ring + RING_SIZE), true);
	save_records(stream, tail.ring);
	tail.kept = larger(smaller(tail.kept, settled), stream->tail.kept);
	return spool_fault() ? stream->tail : tail;
}

void catch_up_save_all(struct stream *stream)
{
	if (!anyone_is(PACE_BEHIND))
		return;
	catch_up_save(stream, stream->head);
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		stream->lanes[i].owed = peers[i].present && peers[i].pace == PACE_BEHIND &&
					!stream->lanes[i].closed && stream->head.ring;
}

static void begin_round(struct peer *peer)
{
	for (struct stream *stream = NULL; (stream = stream_next(stream));) {
		struct lane *lane = &stream->lanes[peer->index];

		lane->goal = lane->owed ? UINT64_MAX : stream->head.ring;
	}
	peer->round_start = ev_now(pump.loop);
}

/* A stream that has ended counts only once the follower's monitor has closed it. */
static bool round_is_over(const struct peer *peer)
{
	for (struct stream *stream = NULL; (stream = stream_next(stream));) {
		const struct lane *lane = &stream->lanes[peer->index];

		if (!lane->closed && lane->acknowledged.ring < lane->goal &&
		    (stream->open || lane->owed))
			return false;
	}
	return true;
}

static void end_round(struct peer *peer)
{
	double length = ev_now(pump.loop) - peer->round_start;

	if (peer->pace == PACE_JOINING) {
		peer->pace = PACE_IN_STEP;
		pump_report(FRAME_BACK, peer->index, NULL, 0);
		return;
	}
	if (length < SHORT_ROUND_SECONDS ||
	    (length < BEARABLE_ROUND_SECONDS && length >= peer->last_round))
		pump_report(FRAME_NEAR, peer->index, NULL, 0);
	peer->last_round = length;
	begin_round(peer);
}

static void on_closing(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	spool_close();
}

/* A follower that has just caught up may still ask for the bytes of its last read. */
static void finish_looking(void)
{
	ev_timer_stop(pump.loop, &looking);
	ev_timer_init(&closing, on_closing, pump.timeout_ms / 1000.0, 0);
	if (spool_fault() || !anyone_is(PACE_IN_STEP))
		spool_close();
	else
		ev_timer_start(pump.loop, &closing);
}

/* A fault is acted on here, since losing a peer frees streams that a caller might hold. */
static void on_look(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	for (struct peer *peer = peers; peer < peers + FOLLOWERS_MAX; peer++) {
		if (!peer->present || peer->pace == PACE_IN_STEP)
			continue;
		if (spool_fault())
			peer_lose(peer, spool_fault());
		else if (!peer_is_doubted(peer) && round_is_over(peer))
			end_round(peer);
	}
	if (!anyone_is(PACE_BEHIND) && !anyone_is(PACE_JOINING))
		finish_looking();
}

static void fall_behind(struct peer *peer, int fd, u64 limit)
{
	ev_timer_stop(pump.loop, &closing);
	spool_open(fd, limit);
	if (!ev_is_active(&looking)) {
		ev_timer_init(&looking, on_look, LOOK_SECONDS, LOOK_SECONDS);
		ev_timer_start(pump.loop, &looking);
	}
	peer->pace = PACE_BEHIND;
	peer->last_round = BEARABLE_ROUND_SECONDS;
	for (struct stream *stream = NULL; (stream = stream_next(stream));)
		sender_reconsider(stream);
	begin_round(peer);
}

static void join(struct peer *peer)
{
	for (struct stream *stream = NULL; (stream = stream_next(stream));)
		if (stream_moves(stream))
			pump.role->flush(stream);
	peer->pace = PACE_JOINING;
	for (struct stream *stream = NULL; (stream = stream_next(stream));)
		sender_reconsider(stream);
	begin_round(peer);
}

static void grant(struct peer *peer, const struct grant *grant)
{
	struct stream *stream = stream_find(grant->stream);

	if (!stream)
		return;
	stream->lanes[peer->index].granted = grant->position;
	if (stream_moves(stream))
		pump.role->flush(stream);
	sender_reconsider(stream);
}

static bool find_read(const struct recall *recall, u8 *bytes)
{
	const struct stream *stream = stream_find(recall->stream);

	if (spool_find_read(&recall->read, bytes))
		return true;
	if (!stream || !stream->kept)
		return false;
	ring_copy(bytes, stream->kept, KEPT_SIZE, recall->read.position, recall->read.size);
	return true;
}

/* The follower checks the bytes against the digest. If the spool has failed it is lost instead. */
static void answer_miss(struct peer *peer, const struct recall *recall)
{
	AUTO_FREE u8 *bytes = must(malloc(recall->read.size + 1));
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__MissedBytes reply = DMVX__MISSED_BYTES__INIT;

	reply.stream = recall->stream;
	reply.data =
		(ProtobufCBinaryData){ find_read(recall, bytes) ? recall->read.size : 0, bytes };
	message.body_case = DMVX__CONTROL__BODY_MISSED_BYTES;
	message.missed_bytes = &reply;
	if (!spool_fault() || peer->pace == PACE_IN_STEP)
		peer_send_message(peer, &message);
}

void catch_up_obey(struct peer *peer, const struct frame *order)
{
	union {
		u64 limit;
		struct grant grant;
		struct recall recall;
	} body = { 0 };

	memcpy(&body, order->body, smaller(order->size, sizeof(body)));
	if (order->type == FRAME_SPOOL)
		fall_behind(peer, channel_take_fd(&pump.channel), body.limit);
	else if (order->type == FRAME_GRANT)
		grant(peer, &body.grant);
	else if (order->type == FRAME_JOIN)
		join(peer);
	else
		answer_miss(peer, &body.recall);
}

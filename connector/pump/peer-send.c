/* What waits to go to a peer, and how it gets onto the link. */
#include "base/cleanup.h"
#include "base/slab.h"
#include "connector/link/traffic.h"
#include "connector/pump/peer.h"
#include "connector/pump/role.h"

/* No further turn is taken while the link has this much to send. */
#define BATCH_SIZE (256 * KIB)
/* Links are not read while the monitor has this much to read. */
#define MONITOR_BACKLOG_MAX CONTROL_SIZE_MAX

/* A stream's turn on the link, or else a frame's. */
struct turn {
	STAILQ_ENTRY(turn) entry;
	struct stream *stream;
	struct queue frame;
};

static struct slab_type turn_slabs = SLAB_TYPE(struct turn);

static struct turn *add_turn(struct peer *peer)
{
	struct turn *turn = slab_new(&turn_slabs);

	STAILQ_INSERT_TAIL(&peer->turns, turn, entry);
	return turn;
}

static void remove_turn(struct peer *peer)
{
	struct turn *turn = STAILQ_FIRST(&peer->turns);

	STAILQ_REMOVE_HEAD(&peer->turns, entry);
	peer->queued_bytes -= queue_size(&turn->frame);
	queue_clear(&turn->frame);
	slab_free(&turn_slabs, turn);
}

void peer_forget_turns(struct peer *peer)
{
	while (!STAILQ_EMPTY(&peer->turns))
		remove_turn(peer);
}

void peer_send(struct peer *peer, enum frame_type type, u32 subject, const void *body, size_t size)
{
	if (!peer->present)
		return;
	frame_put(&add_turn(peer)->frame, type, subject, body, size);
	peer->queued_bytes += FRAME_HEADER_SIZE + size;
	/* Only a message can tip it over: losing a peer may free the stream that a caller holds. */
	if (type == FRAME_CONTROL && peer->queued_bytes > PEER_QUEUE_MAX)
		peer_lose(peer, "left too many messages unread");
}

void peer_send_message(struct peer *peer, const Dmvx__Control *message)
{
	AUTO_FREE u8 *packed = must(malloc(dmvx__control__get_packed_size(message)));

	peer_send(peer, FRAME_CONTROL, 0, packed, dmvx__control__pack(message, packed));
}

/* A turn that is already waiting will do: it sends whatever the stream has by then. */
void peer_schedule(struct peer *peer, struct stream *stream)
{
	if (!peer->present || stream->lanes[peer->index].queued)
		return;
	stream->lanes[peer->index].queued = true;
	add_turn(peer)->stream = stream;
}

static bool has_turns(const struct peer *peer)
{
	return !STAILQ_EMPTY(&peer->turns) && !peer->transcript.awaits_receipt;
}

static void fill_outbox(struct peer *peer)
{
	struct queue *outbox = link_outbox(peer->link);
	bool batch = false;

	while (has_turns(peer) && link_backlog(peer->link) < BATCH_SIZE) {
		struct turn *turn = STAILQ_FIRST(&peer->turns);
		size_t before = queue_size(outbox);

		if (turn->stream) {
			turn->stream->lanes[peer->index].queued = false;
			pump.role->serve(peer, turn->stream, outbox);
			stream_release(turn->stream);
			batch = true;
		} else {
			queue_append(outbox, queue_front(&turn->frame), queue_size(&turn->frame));
		}
		transcript_keep(&peer->transcript, outbox, before);
		remove_turn(peer);
	}
	pump.counters->batches += batch;
}

static bool has_work(const struct peer *peer)
{
	return link_backlog(peer->link) || has_turns(peer);
}

/* Without it, the peer would take the end of the link for an accident, and wait for another. */
void peer_say_end(struct link *link)
{
	frame_put(link_outbox(link), FRAME_END, 0, NULL, 0);
	link_push(link);
}

/* Closing with bytes unread would reset the link, and lose what is still on its way. */
static void finish(struct peer *peer)
{
	if (peer->transcript.keeps && !peer->said_end) {
		peer_say_end(peer->link);
		peer->said_end = true;
	}
	if (link_backlog(peer->link)) {
		ev_io_start(pump.loop, &peer->writer);
		return;
	}
	link_finish(peer->link);
	peer->finished = true;
}

void peer_pump(struct peer *peer)
{
	if (!peer->link)
		return;
	if (queue_size(&pump.channel.out) < MONITOR_BACKLOG_MAX)
		ev_io_start(pump.loop, &peer->reader);
	else
		ev_io_stop(pump.loop, &peer->reader);
	while (has_work(peer) && !ev_is_active(&peer->writer)) {
		fill_outbox(peer);
		pump.counters->bytes_sent += link_push(peer->link);
		if (link_backlog(peer->link))
			ev_io_start(pump.loop, &peer->writer);
	}
	if (queue_size(&peer->transcript.sent) > PEER_QUEUE_MAX)
		peer_lose(peer, "gave no receipt for too many bytes");
	else if (pump.ending && !peer->finished && !has_work(peer) &&
		 !peer->transcript.awaits_receipt)
		finish(peer);
}

void peer_say_alive(struct peer *peer)
{
	if (peer->link && !has_work(peer) && !pump.ending)
		peer_send(peer, FRAME_ALIVE, 0, NULL, 0);
}

#include "connector/pump/peer.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/slab.h"
#include "connector/pump/role.h"
#include "connector/link/traffic.h"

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

struct peer peers[FOLLOWERS_MAX];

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

void peer_send(struct peer *peer, enum frame_type type, u32 subject, const void *body, size_t size)
{
	if (!peer->link)
		return;
	frame_put(&add_turn(peer)->frame, type, subject, body, size);
	peer->queued_bytes += FRAME_HEADER_SIZE + size;
	/* Only a message can tip it over: losing a peer may free the stream that a caller holds. */
	if (type == FRAME_CONTROL && peer->queued_bytes > PEER_QUEUE_MAX)
		peer_lose(peer, "left too many messages unread");
}

/* A turn that is already waiting will do: it sends whatever the stream has by then. */
void peer_schedule(struct peer *peer, struct stream *stream)
{
	if (!peer->link || stream->lanes[peer->index].queued)
		return;
	stream->lanes[peer->index].queued = true;
	add_turn(peer)->stream = stream;
}

static void fill_outbox(struct peer *peer)
{
	struct queue *outbox = link_outbox(peer->link);
	bool batch = false;

	while (!STAILQ_EMPTY(&peer->turns) && link_backlog(peer->link) < BATCH_SIZE) {
		struct turn *turn = STAILQ_FIRST(&peer->turns);

		if (turn->stream) {
			turn->stream->lanes[peer->index].queued = false;
			pump.role->serve(peer, turn->stream, outbox);
			stream_release(turn->stream);
			batch = true;
		} else {
			queue_append(outbox, queue_front(&turn->frame), queue_size(&turn->frame));
		}
		remove_turn(peer);
	}
	pump.counters->batches += batch;
}

static bool has_work(const struct peer *peer)
{
	return link_backlog(peer->link) || !STAILQ_EMPTY(&peer->turns);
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
	/* Closing with bytes unread would reset the link, and lose what is still on its way. */
	if (pump.ending && !peer->finished && !has_work(peer)) {
		link_finish(peer->link);
		peer->finished = true;
	}
}

void peer_settle(struct peer *peer)
{
	if (!peer->link)
		return;
	if (link_may_sleep(peer->link, ev_is_active(&peer->reader), ev_is_active(&peer->writer)))
		ev_idle_stop(pump.loop, &peer->poller);
	else
		ev_idle_start(pump.loop, &peer->poller);
}

void peer_lose(struct peer *peer, const char *reason)
{
	if (!peer->link)
		return;
	pump_report(FRAME_LOST, peer->index, reason, strlen(reason) + 1);
	ev_io_stop(pump.loop, &peer->reader);
	ev_io_stop(pump.loop, &peer->writer);
	ev_idle_stop(pump.loop, &peer->poller);
	ev_timer_stop(pump.loop, &peer->keep_alive);
	ev_timer_stop(pump.loop, &peer->silence);
	link_free(peer->link);
	peer->link = NULL;
	while (!STAILQ_EMPTY(&peer->turns))
		remove_turn(peer);
	streams_forget_peer(peer->index);
}

void peer_cut(struct peer *peer, const char *reason)
{
	peer_pump(peer);
	peer_lose(peer, reason);
}

void peer_drop(struct peer *peer, const char *reason)
{
	peer_cut(peer, reason);
	peer->counts = false;
	streams_forget_peer(peer->index);
}

static const char *act_on(struct peer *peer, const struct frame *frame)
{
	if (frame->type == FRAME_ALIVE)
		return frame->size ? MALFORMED : NULL;
	if (frame->type != FRAME_CONTROL)
		return pump.role->receive(peer, frame);
	pump_report(FRAME_CONTROL, peer->index, frame->body, frame->size);
	return NULL;
}

static const char *act_on_inbox(struct peer *peer, struct queue *inbox)
{
	for (;;) {
		struct frame frame;
		bool whole = frame_peek(inbox, &frame);

		if (frame.size > CONTROL_SIZE_MAX)
			return MALFORMED;
		if (!whole)
			return NULL;

		const char *fault = act_on(peer, &frame);

		if (fault)
			return fault;
		frame_consume(inbox, &frame);
	}
}

static void note_life(struct peer *peer)
{
	peer->silent_thirds = 0;
	ev_timer_again(pump.loop, &peer->silence);
}

static void receive(struct peer *peer)
{
	struct queue *inbox = link_inbox(peer->link);
	size_t before = queue_size(inbox);
	const char *ending = link_pull(peer->link, &pump.counters->bytes_received);

	if (queue_size(inbox) > before)
		note_life(peer);

	const char *fault = act_on_inbox(peer, inbox);

	if (fault || ending)
		peer_lose(peer, fault ? fault : ending);
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
	(void)loop, (void)events;
	receive(reader->data);
}

static void on_writable(struct ev_loop *loop, ev_io *writer, int events)
{
	(void)events;
	ev_io_stop(loop, writer); /* The pump runs before the loop sleeps again. */
}

static void on_poll(struct ev_loop *loop, ev_idle *poller, int events)
{
	struct peer *peer = poller->data;

	(void)events;
	ev_io_stop(loop, &peer->writer);
	if (ev_is_active(&peer->reader))
		receive(peer);
}

static void on_keep_alive(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct peer *peer = timer->data;

	(void)loop, (void)events;
	if (!has_work(peer) && !pump.ending)
		peer_send(peer, FRAME_ALIVE, 0, NULL, 0);
}

/*
 * Silence is counted in thirds of the timeout that this process saw pass. However long it was
 * stopped, perhaps along with its peer, that is one third at most.
 */
static void on_silence(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct peer *peer = timer->data;

	(void)events;
	ev_timer_again(loop, timer);
	if (!ev_is_active(&peer->reader) || ++peer->silent_thirds < 3)
		return;
	receive(peer);
	if (peer->silent_thirds) {
		AUTO_FREE char *reason =
			text_format("was silent for %g s", pump.timeout_ms / 1000.0);

		peer_lose(peer, reason);
	}
}

void peer_set_timers(struct peer *peer)
{
	if (!peer->link)
		return;
	peer->silence.repeat = (double)larger(pump.timeout_ms, 1) / 3000;
	peer->keep_alive.repeat = peer->silence.repeat;
	ev_timer_again(pump.loop, &peer->keep_alive);
	note_life(peer);
}

void peer_start(unsigned index, struct link *link, const char *fault)
{
	struct peer *peer = &peers[index];

	*peer = (struct peer){ .index = index, .link = link, .counts = true };
	STAILQ_INIT(&peer->turns);
	ev_io_init(&peer->reader, on_readable, link_descriptor(link), EV_READ);
	ev_io_init(&peer->writer, on_writable, link_descriptor(link),
		   link_is_socket(link) ? EV_WRITE : EV_READ);
	ev_idle_init(&peer->poller, on_poll);
	ev_set_priority(&peer->poller, EV_MAXPRI); /* Else any other event would put it off. */
	ev_init(&peer->keep_alive, on_keep_alive);
	ev_init(&peer->silence, on_silence);
	peer->reader.data = peer->poller.data = peer->keep_alive.data = peer->silence.data = peer;
	peer_set_timers(peer);
	/* The handshake may have read the first frames already, and no poll would show those. */
	if (!fault)
		receive(peer);
	else
		peer_lose(peer, fault);
}

/* Hears a peer, and decides when its link is in doubt and when it is lost. */
#include "connector/pump/peer.h"

#include <string.h>

#include "base/cleanup.h"
#include "connector/pump/probe.h"
#include "connector/pump/role.h"
#include "connector/link/traffic.h"

/* If the leader may go on alone, it waits only this long for a link that has been reset. */
#define GRACE_SECONDS 0.5

struct peer peers[FOLLOWERS_MAX];

void peer_settle(struct peer *peer)
{
	if (!peer->link)
		return;
	if (link_may_sleep(peer->link, ev_is_active(&peer->reader), ev_is_active(&peer->writer)))
		ev_idle_stop(pump.loop, &peer->poller);
	else
		ev_idle_start(pump.loop, &peer->poller);
}

static void free_link(struct peer *peer)
{
	if (!peer->link)
		return;
	ev_io_stop(pump.loop, &peer->reader);
	ev_io_stop(pump.loop, &peer->writer);
	ev_idle_stop(pump.loop, &peer->poller);
	link_free(peer->link);
	peer->link = NULL;
}

static void stop_waiting(struct peer *peer)
{
	ev_timer_stop(pump.loop, &peer->patience);
	reconnect_end(peer);
}

/* A follower that has not heard of its loss would wait for long, so the leader dials to tell it. */
static void take_leave(struct peer *peer)
{
	if (peer->link && peer->transcript.keeps && !peer->said_end)
		peer_say_end(peer->link);
	free_link(peer);
	if (pump.follower || !pump.rejoin_ms || !transcript_is_kept(&peer->transcript)) {
		stop_waiting(peer);
		return;
	}
	reconnect_start(peer);
	ev_timer_again(pump.loop, &peer->patience);
}

void peer_lose(struct peer *peer, const char *reason)
{
	if (!peer->present)
		return;
	peer->present = false;
	pump_report(FRAME_LOST, peer->index, reason, strlen(reason) + 1);
	ev_timer_stop(pump.loop, &peer->keep_alive);
	ev_timer_stop(pump.loop, &peer->silence);
	ev_timer_stop(pump.loop, &peer->grace);
	take_leave(peer);
	queue_clear(&peer->transcript.sent);
	peer_forget_turns(peer);
	streams_forget_peer(peer->index);
}

void peer_is_gone(struct peer *peer)
{
	peer_lose(peer, ev_is_active(&peer->patience) ? "is no longer running on its host"
						      : peer->breakage ?: LINK_CLOSED);
	stop_waiting(peer);
}

static void on_patience_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)events;
	peer_lose(timer->data, "was away for longer than failure.rejoin-timeout");
	stop_waiting(timer->data);
}

bool peer_is_doubted(const struct peer *peer)
{
	return pump.counters->doubted & 1U << peer->index;
}

/* Unless it may come back, it is lost. */
static void time_out(struct peer *peer)
{
	AUTO_FREE char *silent = text_format("was silent for %g s", pump.timeout_ms / 1000.0);
	const char *reason = peer->breakage ?: silent;

	if (!pump.rejoin_ms || !transcript_is_kept(&peer->transcript)) {
		peer_lose(peer, reason);
	} else if (!ev_is_active(&peer->patience)) {
		ev_timer_again(pump.loop, &peer->patience);
		if (!pump.follower)
			pump_report(FRAME_AWAY, peer->index, reason, strlen(reason) + 1);
	}
}

static void on_grace_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)events;
	ev_timer_stop(loop, timer);
	time_out(timer->data);
}

static void doubt(struct peer *peer)
{
	if (!transcript_is_kept(&peer->transcript))
		return;
	pump.counters->doubted |= 1U << peer->index;
	reconnect_start(peer);
}

void peer_fell_silent(struct peer *peer, const char *reason)
{
	if (!transcript_is_kept(&peer->transcript))
		return;
	peer->breakage = reason;
	doubt(peer);
	time_out(peer);
}

/* A link that ends after this end has finished is the peer's answer to that. */
static void break_link(struct peer *peer, const char *reason)
{
	if (!transcript_is_kept(&peer->transcript) || peer->finished ||
	    (strcmp(reason, LINK_CLOSED) != 0 && strcmp(reason, LINK_UNREACHABLE) != 0)) {
		peer_lose(peer, reason);
		return;
	}
	free_link(peer);
	/* Only an end that came before any doubt shows that the peer was there until now. */
	if (!peer_is_doubted(peer)) {
		if (pump.rejoin_ms && !pump.follower)
			ev_timer_again(pump.loop, &peer->grace);
		peer->breakage = reason;
		peer->silent_thirds = 0;
		ev_timer_again(pump.loop, &peer->silence);
	}
	doubt(peer);
}

/* Nothing that is queued has been sent yet, so the frame may go ahead of it all. */
void peer_make_resumable(struct peer *peer)
{
	if (!peer->link || !peer->reconnection.possible || peer->transcript.keeps || peer->finished)
		return;
	frame_put(link_outbox(peer->link), FRAME_RESUMABLE, pump.rejoin_ms, NULL, 0);
	peer->transcript.keeps = true;
	peer->patience.repeat = pump.rejoin_ms / 1000.0;
	if (pump.rejoin_ms)
		probe_start(peer);
}

/* The leader proposes it. A follower that has no door gives receipts, but does not answer. */
static const char *hear_resumable(struct peer *peer, const struct frame *frame)
{
	if (frame->size || peer->transcript.counts || (!pump.follower && !peer->transcript.keeps))
		return MALFORMED;
	if (pump.follower) {
		pump.rejoin_ms = frame->subject;
		peer_make_resumable(peer);
	}
	peer->transcript.counts = true;
	return NULL;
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
	struct queue *outbox = link_outbox(peer->link);

	if (frame->type == FRAME_END)
		return LINK_CLOSED;
	if (frame->type == FRAME_RECEIPT)
		return transcript_take_receipt(&peer->transcript, frame, outbox);
	if (frame->type == FRAME_RESUMABLE)
		return hear_resumable(peer, frame);
	if (peer->transcript.awaits_receipt)
		return MALFORMED;
	transcript_count(&peer->transcript, frame);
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
	if (!peer_is_doubted(peer))
		return;
	pump.counters->doubted &= ~(1U << peer->index);
	peer->breakage = NULL;
	ev_timer_stop(pump.loop, &peer->grace);
	ev_timer_stop(pump.loop, &peer->patience);
	reconnect_stop(peer);
}

static void receive(struct peer *peer)
{
	struct queue *inbox = link_inbox(peer->link);
	size_t before = queue_size(inbox);
	const char *ending = link_pull(peer->link, &pump.counters->bytes_received);

	if (queue_size(inbox) > before)
		note_life(peer);

	const char *fault = act_on_inbox(peer, inbox);

	if (fault)
		peer_lose(peer, fault);
	else if (ending)
		break_link(peer, ending);
	else if (!peer->finished)
		transcript_give_due_receipt(&peer->transcript, link_outbox(peer->link));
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
	(void)loop, (void)events;
	peer_say_alive(timer->data);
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
	if ((peer->link && !ev_is_active(&peer->reader)) || ++peer->silent_thirds < 2)
		return;
	if (peer->link)
		receive(peer);
	if (!peer->present || !peer->silent_thirds)
		return;
	/* A router on the way may have forgotten this connection, and would pass a new one. */
	doubt(peer);
	if (peer->silent_thirds == 3)
		time_out(peer);
}

void peer_set_timers(struct peer *peer)
{
	if (!peer->present)
		return;
	peer->silence.repeat = (double)larger(pump.timeout_ms, 1) / 3000;
	peer->keep_alive.repeat = peer->silence.repeat;
	ev_timer_again(pump.loop, &peer->keep_alive);
	note_life(peer);
}

static void take_link(struct peer *peer, struct link *link)
{
	peer->link = link;
	peer->said_end = peer->finished = false;
	ev_io_set(&peer->reader, link_descriptor(link), EV_READ);
	ev_io_set(&peer->writer, link_descriptor(link), link_is_socket(link) ? EV_WRITE : EV_READ);
}

void peer_relink(struct peer *peer, struct link *link)
{
	if (!peer->present) {
		peer_say_end(link);
		link_free(link);
		return;
	}
	free_link(peer);
	take_link(peer, link);
	transcript_begin_link(&peer->transcript, link_outbox(link));
	pump_report(FRAME_RELINKED, peer->index, NULL, 0);
	note_life(peer);
	receive(peer);
}

void peer_init(unsigned index, struct link *link)
{
	struct peer *peer = &peers[index];

	*peer = (struct peer){ .index = index, .present = true, .counts = true };
	STAILQ_INIT(&peer->turns);
	ev_init(&peer->reader, on_readable);
	ev_init(&peer->writer, on_writable);
	ev_idle_init(&peer->poller, on_poll);
	ev_set_priority(&peer->poller, EV_MAXPRI); /* Else any other event would put it off. */
	ev_init(&peer->keep_alive, on_keep_alive);
	ev_init(&peer->silence, on_silence);
	ev_init(&peer->patience, on_patience_over);
	ev_timer_init(&peer->grace, on_grace_over, 0, GRACE_SECONDS);
	peer->reader.data = peer->poller.data = peer->keep_alive.data = peer;
	peer->silence.data = peer->patience.data = peer->grace.data = peer;
	take_link(peer, link);
	reconnect_prepare(peer, pump.follower);
}

void peer_start(unsigned index, const char *fault)
{
	struct peer *peer = &peers[index];

	peer_set_timers(peer);
	/* The handshake may have read the first frames already, and no poll would show those. */
	if (!fault)
		receive(peer);
	else
		peer_lose(peer, fault);
}

#include "connector/pump/reconnect.h"

#include <unistd.h>

#include "connector/link/traffic.h"
#include "connector/pump/role.h"

/* With ATTEMPTS_MAX, it leaves each handshake 4 s on a link that has been down for a while. */
#define DIAL_SECONDS_MAX 0.5
#define DIAL_SECONDS_FIRST 0.025

static struct link *take_link(struct new_link *attempt)
{
	struct link *link = attempt->link;

	ev_io_stop(pump.loop, &attempt->io);
	attempt->link = NULL;
	return link;
}

static void abandon(struct new_link *attempt)
{
	if (attempt->link)
		link_free(take_link(attempt));
}

static void abandon_all(struct reconnection *reconnection)
{
	for (unsigned i = 0; i < ATTEMPTS_MAX; i++)
		abandon(&reconnection->attempts[i]);
}

static bool is_dialling(const struct peer *peer)
{
	return ev_is_active(&peer->reconnection.dialling);
}

static void shake_hands(struct new_link *attempt)
{
	struct peer *peer = attempt->io.data;
	enum handshake state = link_handshake(attempt->link);

	if (state == HANDSHAKE_PENDING) {
		ev_io_stop(pump.loop, &attempt->io);
		ev_io_set(&attempt->io, link_descriptor(attempt->link),
			  link_backlog(attempt->link) ? EV_READ | EV_WRITE : EV_READ);
		ev_io_start(pump.loop, &attempt->io);
	} else if (state == HANDSHAKE_DONE) {
		struct link *link = take_link(attempt);

		abandon_all(&peer->reconnection);
		peer_relink(peer, link);
	} else {
		abandon(attempt);
		/* dmvxd found no such door, and does not have the ticket's key itself. */
		if (state == HANDSHAKE_WRONG_KEY && is_dialling(peer))
			peer_is_gone(peer);
	}
}

static void on_handshake(struct ev_loop *loop, ev_io *io, int events)
{
	(void)loop, (void)events;
	shake_hands((struct new_link *)io);
}

static void try_link(struct peer *peer, struct link *link)
{
	struct reconnection *reconnection = &peer->reconnection;
	struct new_link *attempt =
		&reconnection->attempts[reconnection->attempts_made++ % ATTEMPTS_MAX];

	abandon(attempt);
	attempt->link = link;
	ev_init(&attempt->io, on_handshake);
	attempt->io.data = peer;
	shake_hands(attempt);
}

static void on_door(struct ev_loop *loop, ev_io *door, int events)
{
	struct peer *peer = door->data;
	int fd = door_take(door->fd, peer->reconnection.user);

	(void)loop, (void)events;
	if (fd >= 0 && !transcript_is_kept(&peer->transcript))
		close(fd);
	else if (fd >= 0)
		try_link(peer, link_server(carrier_tcp(fd), "", &peer->reconnection.admission));
}

static void on_dial(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct peer *peer = timer->data;

	(void)events;
	pump_report(FRAME_DIAL, peer->index, NULL, 0);
	timer->repeat = timer->repeat * 2 < DIAL_SECONDS_MAX ? timer->repeat * 2 : DIAL_SECONDS_MAX;
	ev_timer_again(loop, timer);
}

static bool open_door(struct peer *peer)
{
	struct reconnection *reconnection = &peer->reconnection;
	int fd = door_open(&reconnection->ticket);

	if (fd < 0)
		return false;
	reconnection->user = getuid();
	reconnection->admission = (struct admission){ &reconnection->ticket.key, 1, false };
	ev_io_init(&reconnection->door, on_door, fd, EV_READ);
	reconnection->door.data = peer;
	ev_io_start(pump.loop, &reconnection->door);
	return true;
}

void reconnect_prepare(struct peer *peer, bool follower)
{
	struct reconnection *reconnection = &peer->reconnection;

	reconnection->possible =
		ticket_of(peer->link, &reconnection->ticket) && (!follower || open_door(peer));
}

void reconnect_start(struct peer *peer)
{
	struct reconnection *reconnection = &peer->reconnection;

	if (!reconnection->possible || ev_is_active(&reconnection->door) || is_dialling(peer))
		return;
	ev_timer_init(&reconnection->dialling, on_dial, 0, DIAL_SECONDS_FIRST);
	reconnection->dialling.data = peer;
	ev_timer_start(pump.loop, &reconnection->dialling);
}

void reconnect_stop(struct peer *peer)
{
	if (!is_dialling(peer))
		return;
	ev_timer_stop(pump.loop, &peer->reconnection.dialling);
	abandon_all(&peer->reconnection);
}

void reconnect_dialled(struct peer *peer, int fd)
{
	if (is_dialling(peer))
		try_link(peer, door_knock(fd, &peer->reconnection.ticket));
	else
		close(fd);
}

void reconnect_end(struct peer *peer)
{
	struct reconnection *reconnection = &peer->reconnection;

	ev_timer_stop(pump.loop, &reconnection->dialling);
	abandon_all(reconnection);
	if (ev_is_active(&reconnection->door)) {
		ev_io_stop(pump.loop, &reconnection->door);
		close(reconnection->door.fd);
	}
	key_wipe(&reconnection->ticket.key);
	reconnection->possible = false;
}

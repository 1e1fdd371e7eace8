/*
 * Finds a new link for a peer whose old one has failed. The connector cannot connect, so the
 * leader's asks its monitor for sockets, and a follower's is given them through its door.
 */
#pragma once

#include <ev.h>

#include "connector/link/door.h"
#include "connector/link/tls.h"

/* Handshakes under way at once. One more ends the oldest. */
#define ATTEMPTS_MAX 8

struct peer;

struct reconnection {
	bool possible;
	struct ticket ticket;
	struct admission admission;
	ev_io door;
	uid_t user;
	ev_timer dialling;
	unsigned attempts_made;
	struct new_link {
		ev_io io;
		struct link *link;
	} attempts[ATTEMPTS_MAX];
};

/* Before the connector is confined, and once the peer has its first link. */
void reconnect_prepare(struct peer *peer, bool follower);

/* A leader dials between these two calls. A follower's door is open all the time. */
void reconnect_start(struct peer *peer);
void reconnect_stop(struct peer *peer);

/* Takes over a socket that the monitor has begun to connect. */
void reconnect_dialled(struct peer *peer, int fd);

/* For good. */
void reconnect_end(struct peer *peer);

/* dmvxd's way to links: it accepts connections and shakes hands with many at once. */
#pragma once

#include <ev.h>

#include "connector/link/traffic.h"

/* Connections that have proved nothing yet. One more evicts the oldest. */
#define STRANGERS_MAX 512
#define HANDSHAKE_SECONDS 10.0

struct listener_events {
	/* Takes over a link whose peer has a key. */
	void (*admitted)(struct link *link);
	/* A leader was turned away. Nothing is said of connections that are not a leader's. */
	void (*refused)(const char *peer, const char *reason);
};

struct listener;

/* Binds ADDR[:PORT]. The admission and the events must last as long as the listener. */
struct listener *listener_open(struct ev_loop *loop, const char *address,
			       const struct admission *admission,
			       const struct listener_events *events, struct error *error);

/* The address, with the port that it got. */
const char *listener_name(const struct listener *listener);

/* Frees this process's copy of it and of its connections, which is safe after a fork. */
void listener_close(struct listener *listener);

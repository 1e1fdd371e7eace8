/*
 * How a leader's new connection finds the follower that waits for it. It starts with a knock, which
 * names that follower's door: a socket on dmvxd's host. dmvxd only passes the connection in. The
 * follower's connector then shakes hands with a key that only the two ends of the first link have.
 * For connector/.
 */
#pragma once

#include <sys/types.h>

#include "connector/link/key.h"
#include "connector/link/link.h"

#define DOOR_NAME_SIZE 16

/* Both ends of a keyed link derive the same one from its handshake. Only the key is secret. */
struct ticket {
	u8 door[DOOR_NAME_SIZE];
	struct link_key key;
};

/* False for a link within a host, which has none. */
bool ticket_of(const struct link *link, struct ticket *ticket);

/* Takes over a socket that is connecting to dmvxd. The ticket must last the handshake. */
struct link *door_knock(int fd, const struct ticket *ticket);

enum knock {
	KNOCK_NONE,	  /* The connection starts with something else, which is left unread. */
	KNOCK_TAKEN,	  /* The caller has no more to do than to close its own descriptor. */
	KNOCK_UNANSWERED, /* No follower has that door. */
};

/* For dmvxd, once a new connection is readable. */
enum knock door_pass_in(int connection);

/* Returns a socket that can send nothing, or -1. */
int door_open(const struct ticket *ticket);

/* Returns a connection that a process of that user has passed in, or -1. */
int door_take(int door, uid_t user);

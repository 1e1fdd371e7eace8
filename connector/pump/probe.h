/*
 * Tells a cut link from a slow follower, long before the timeout does. For peer.c, on a link whose
 * leader may go on alone.
 *
 * Going on switches the protection off, so no variant may be able to bring it about. A variant can
 * starve its host's connector, but not the kernel's TCP, which acknowledges bytes whether or not
 * anybody reads them. So both ends keep sending, and the link is cut only if the leader's kernel
 * gets no segment of any kind although it is owed one.
 */
#pragma once

#include "connector/pump/peer.h"

/* It stops by itself when the peer is lost. */
void probe_start(struct peer *peer);

/* From peer.c. The link is cut, so the leader goes on now, as it would after the timeout. */
void peer_fell_silent(struct peer *peer, const char *reason);

/* From peer.c. Sends a sign of life, unless other bytes are waiting. */
void peer_say_alive(struct peer *peer);

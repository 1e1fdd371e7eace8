/* What differs between the leader's connector, which sends streams, and a follower's. */
#pragma once

#include "connector/pump/peer.h"
#include "connector/pump/pump.h"
#include "connector/pump/stream.h"

struct pump_role {
	/* The monitor's orders. */
	void (*open)(struct stream *stream);
	void (*flush)(struct stream *stream);
	void (*close)(struct stream *stream);

	/* The time that polls.h was given has come. */
	void (*poll)(struct stream *stream);

	/* Acts on a peer's frame about a stream. Returns NULL, or why the peer is lost. */
	const char *(*receive)(struct peer *peer, const struct frame *frame);

	/* The turn that peer_schedule() asked for has come: adds the stream's frames. */
	void (*serve)(struct peer *peer, struct stream *stream, struct queue *outbox);

	/* A peer no longer counts for this stream. May be NULL. */
	void (*peer_lost)(struct stream *stream);
};

extern const struct pump_role sender_role, receiver_role;

/* Something has changed in how far the followers hold the stream back, or may be sent it. */
void sender_reconsider(struct stream *stream);

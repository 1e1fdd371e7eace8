/* The connector at the other end of a link: what waits to go to it, and whether it is alive. */
#pragma once

#include "connector/pump/stream.h"

/* The most that may wait for a slow link, beside the streams, which wait in their rings. */
#define PEER_QUEUE_MAX (16 * CONTROL_SIZE_MAX)
#define PEER_STREAMS_MAX 32768

struct peer {
	unsigned index;
	struct link *link; /* NULL once it is lost. Then the calls below do nothing. */
	ev_io reader, writer;
	ev_idle poller;
	ev_timer keep_alive, silence;
	unsigned silent_thirds;
	STAILQ_HEAD(, turn) turns;
	size_t queued_bytes;
	unsigned open_streams;
	bool finished;
	bool counts; /* Until the monitor drops it, even when lost. */
};

extern struct peer peers[FOLLOWERS_MAX];

/* With a fault, it is lost from the start. */
void peer_start(unsigned index, struct link *link, const char *fault);

/* The monitor has decided to go on without it. */
void peer_drop(struct peer *peer, const char *reason);

/* Starts its timers again, from the present timeout. */
void peer_set_timers(struct peer *peer);

/* Frames and streams take their turns on the link in the order of these calls. */
void peer_send(struct peer *peer, enum frame_type type, u32 subject, const void *body, size_t size);
void peer_schedule(struct peer *peer, struct stream *stream);

/* Sends all that the link will take now. */
void peer_pump(struct peer *peer);

/* Called last before the loop sleeps, which it prevents if the link has more to give. */
void peer_settle(struct peer *peer);

void peer_lose(struct peer *peer, const char *reason);

/* Loses it after sending what the link will take now. */
void peer_cut(struct peer *peer, const char *reason);

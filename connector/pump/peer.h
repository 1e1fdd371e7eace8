/* The connector at the other end of a link: what waits to go to it, and whether it is alive. */
#pragma once

#include "connector/pump/transcript.h"
#include "connector/pump/reconnect.h"
#include "connector/pump/stream.h"

/* The most that may wait for a slow link, beside the streams, which wait in their rings. */
#define PEER_QUEUE_MAX (16 * CONTROL_SIZE_MAX)
#define PEER_STREAMS_MAX 32768

/* Of a follower. See catch-up.h. */
enum pace {
	PACE_IN_STEP,
	PACE_JOINING,
	PACE_BEHIND,
};

struct peer {
	unsigned index;
	bool present;	   /* Until it is lost. Then the calls below do nothing. */
	struct link *link; /* NULL too while a new one is being looked for. */
	ev_io reader, writer;
	ev_idle poller;
	ev_timer keep_alive, silence;
	unsigned silent_thirds;
	STAILQ_HEAD(, turn) turns;
	size_t queued_bytes;
	unsigned open_streams;
	bool said_end, finished;
	bool counts; /* Until the monitor drops it, even when lost. */

	struct transcript transcript;
	struct reconnection reconnection;
	const char *breakage; /* How its link ended, until another works. */
	ev_timer patience;    /* Runs from the timeout on, while it may still come back. */
	ev_timer grace;
	enum pace pace;
	ev_tstamp round_start, last_round;
};

extern struct peer peers[FOLLOWERS_MAX];

/* Gives it its first link. With a fault, peer_start() loses it at once. */
void peer_init(unsigned index, struct link *link);
void peer_start(unsigned index, const char *fault);

/* Leader: if this peer's link can be replaced, has both ends keep what that takes. */
void peer_make_resumable(struct peer *peer);

/* From reconnect.c: takes over a link whose other end has the ticket. */
void peer_relink(struct peer *peer, struct link *link);

/* From reconnect.c: its host says that it has no such follower. */
void peer_is_gone(struct peer *peer);

/* Whether its link is broken, or has been silent for most of the timeout. */
bool peer_is_doubted(const struct peer *peer);

/* The monitor has decided to go on without it. */
void peer_drop(struct peer *peer, const char *reason);

/* Starts its timers again, from the present timeout. */
void peer_set_timers(struct peer *peer);

/* Frames and streams take their turns on the link in the order of these calls. */
void peer_send(struct peer *peer, enum frame_type type, u32 subject, const void *body, size_t size);
void peer_send_message(struct peer *peer, const Dmvx__Control *message);
void peer_schedule(struct peer *peer, struct stream *stream);

/* For peer.c, when it gives up a peer or a link. */
void peer_forget_turns(struct peer *peer);
void peer_say_end(struct link *link);

/* Sends all that the link will take now. */
void peer_pump(struct peer *peer);

/* Called last before the loop sleeps, which it prevents if the link has more to give. */
void peer_settle(struct peer *peer);

void peer_lose(struct peer *peer, const char *reason);

/* Loses it after sending what the link will take now. */
void peer_cut(struct peer *peer, const char *reason);

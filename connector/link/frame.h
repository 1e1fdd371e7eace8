/* The framing of a link, and of the channel between a monitor and its connector. */
#pragma once

#include "connector/link/queue.h"

#define FRAME_HEADER_SIZE 12
#define POSITIONS_SIZE 16
#define DATA_SIZE_MAX (64 * KIB)

#define MALFORMED "sent a malformed frame"

enum frame_type {
	/* On a link. The subject is a stream, where there is one. */
	FRAME_ALIVE = 1,
	FRAME_CONTROL = 2, /* On the channel too, where the subject is a peer. */
	FRAME_OPEN = 3,	   /* On the channel too, with a descriptor. */
	FRAME_CLOSE = 4,   /* On the channel too. */
	FRAME_DATA = 5,	   /* The heads once these bytes are in, then the bytes. */
	FRAME_ACK = 6,	   /* The tails. */

	/* First on a link whose handshake has said so: see upgrade.c. */
	FRAME_RDMA_OFFER = 7,	/* The subject is the timeout, in milliseconds. */
	FRAME_RDMA_INVITE = 8,	/* A port, and a cookie. */
	FRAME_RDMA_DECLINE = 9, /* The reason. */
	FRAME_CARRIER = 10,	/* The subject is 1 for RDMA, and 0 for TCP. */

	/* On a link that can be replaced by another: see pump/transcript.h. */
	FRAME_RESUMABLE = 11, /* On the channel too. The subject is pump.rejoin_ms. */
	FRAME_RECEIPT = 12,   /* How many bytes of frames have come since that one. */
	FRAME_END = 13,	      /* The sender has ended, or has dropped this peer. */

	/* On a link, before an acknowledgement, if it has changed: see engine/voucher.h. */
	FRAME_VOUCHER = 14,

	/* On the channel alone. */
	FRAME_FLUSH = 16,
	FRAME_TIMEOUT, /* The subject is in milliseconds. */
	FRAME_LOST,    /* A peer, and the reason with its NUL. From the monitor, it is an order. */
	FRAME_DROP,    /* The monitor goes on without that peer. */
	FRAME_GIVE_UP, /* The reason with its NUL, for which all peers are lost. */
	FRAME_TAMPERED,
	FRAME_CONFIRMED, /* A stream, and a struct confirmation. */
	FRAME_WATCH,	 /* From now on the monitor has a pulse. */
	FRAME_UPGRADED,	 /* A peer that is now on RDMA, or else why it is not. */
	FRAME_DIAL,	 /* A peer. The monitor answers with the same, and a socket. */
	FRAME_RELINKED,	 /* A peer that has a new link, which is on TCP. */

	/* On the channel, for a follower that falls behind. The subject is that peer. */
	FRAME_AWAY,  /* It has timed out, for the reason with its NUL, but may come back. */
	FRAME_SPOOL, /* The monitor goes on meanwhile. With the spool's limit, and a file for it. */
	FRAME_GRANT, /* It may be sent a stream up to there. */
	FRAME_RECALL, /* It is to be sent the bytes of a local read. */
	FRAME_NEAR,   /* It could be waited for now, with no long pause. */
	FRAME_JOIN,   /* The monitor waits for it again, and grants it everything. */
	FRAME_BACK,   /* It has checked all that there was by then. */

	/* On the channel. A cursor of that stream has moved, which the monitor waits for. */
	FRAME_MOVED,
};

struct frame {
	u32 type, subject, size;
	const u8 *body;
};

/* A place in a stream's ring, and one in its kept ring. */
struct positions {
	u64 ring, kept;
};

/* Appends a frame, and returns its body for the caller to fill. */
u8 *frame_add(struct queue *queue, enum frame_type type, u32 subject, size_t size);
void frame_put(struct queue *queue, enum frame_type type, u32 subject, const void *body,
	       size_t size);

/* Whether the first frame is whole. Its header is read as soon as that is there, else zeroed. */
bool frame_peek(const struct queue *queue, struct frame *frame);
void frame_consume(struct queue *queue, const struct frame *frame);

void positions_put(u8 *bytes, struct positions positions);
struct positions positions_get(const u8 *bytes);

static inline bool positions_equal(struct positions a, struct positions b)
{
	return a.ring == b.ring && a.kept == b.kept;
}

static inline bool positions_between(struct positions low, struct positions at,
				     struct positions high)
{
	return low.ring <= at.ring && at.ring <= high.ring && low.kept <= at.kept &&
	       at.kept <= high.kept;
}

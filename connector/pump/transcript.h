/*
 * What lets a peer go on over a new link with nothing lost or repeated. Each end keeps the frames
 * that it has sent until the other gives a receipt for them. A new link starts with a receipt from
 * each end, and all that it does not cover is sent again.
 */
#pragma once

#include "connector/link/frame.h"

struct transcript {
	/* Each starts after a FRAME_RESUMABLE: the one that this end sent, and the one it got. */
	bool keeps, counts;
	bool awaits_receipt; /* The link is new, and nothing else may be sent on it yet. */
	struct queue sent;
	u64 confirmed;		 /* Bytes that came before those in "sent". */
	u64 received, receipted; /* Bytes of whole frames, without receipts. */
};

static inline bool transcript_is_kept(const struct transcript *transcript)
{
	return transcript->keeps && transcript->counts;
}

/* Takes note of what has been added to the outbox since it had that size. */
void transcript_keep(struct transcript *transcript, const struct queue *outbox, size_t before);

void transcript_count(struct transcript *transcript, const struct frame *frame);
void transcript_give_due_receipt(struct transcript *transcript, struct queue *outbox);

void transcript_begin_link(struct transcript *transcript, struct queue *outbox);

/* Returns NULL, or why the peer is lost. */
const char *transcript_take_receipt(struct transcript *transcript, const struct frame *receipt,
				    struct queue *outbox);

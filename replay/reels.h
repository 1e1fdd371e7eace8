/* A reel is what has been read of one stream and is still needed. For the feed. */
#pragma once

#include <sys/queue.h>

#include "connector/link/frame.h"

struct reel {
	u32 stream;
	bool open;   /* By the follower. */
	bool sealed; /* What else the file has for it is dropped. */
	struct queue unsent;
	u64 sent;
	u64 sendable; /* No byte is sent before its record's header has been put in order. */
	u64 whole;    /* The end of the last record that is sendable as a whole. */
	u64 next;     /* Where the next header lies. */
	u64 kept_head;
	struct positions acknowledged;
	u64 asked, checked; /* How far the follower was asked to get, and said that it had. */
	/* For order.h. Nothing is sent from the gate on. */
	struct queue entries, unchecked;
	u64 gate;
	STAILQ_HEAD(, kept_read) reads;
	u64 read_bytes;
	LIST_ENTRY(reel) link;
};

struct reels {
	LIST_HEAD(, reel) all;
	void *by_stream;
	u64 bytes; /* That they hold in all. */
};

static inline u64 reel_head(const struct reel *reel)
{
	return reel->sent + queue_size(&reel->unsent);
}

struct reel *reel_find(const struct reels *reels, u32 stream);
struct reel *reel_get(struct reels *reels, u32 stream);
void reel_free(struct reels *reels, struct reel *reel);

void reel_append(struct reels *reels, struct reel *reel, const void *bytes, size_t size);

/* Drops the bytes from that position on, which must be among the unsent ones. */
void reel_truncate(struct reels *reels, struct reel *reel, u64 position);

/* Adds a frame for all that the follower has room for. */
void reel_send(struct reels *reels, struct reel *reel, struct queue *outbox);

/* The bytes of a local read are kept until the follower has acknowledged their position. */
void reel_keep_read(struct reels *reels, struct reel *reel, u64 position, const u8 *bytes,
		    u32 size);
const u8 *reel_find_read(const struct reel *reel, u64 position, u32 size);
void reel_acknowledge(struct reels *reels, struct reel *reel, struct positions tails);

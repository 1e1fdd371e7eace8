/*
 * Reads a recording's streams in the order of the file, and turns them into what a leader's link
 * would carry. It reads no further ahead of the follower than the recorded leader could have run.
 */
#pragma once

#include "replay/notes.h"
#include "replay/reels.h"

enum feed_state {
	FEED_READING,
	FEED_FULL,   /* The follower must catch up first. */
	FEED_HELD,   /* It has come to the record that it was to stop at. */
	FEED_ENDED,  /* See the reader for whether that was a tear. */
	FEED_FAILED, /* See the error. */
};

struct feed {
	const struct notes *notes;
	struct recording_reader reader;
	struct reels reels;
	struct queue shelves[SHELF_COUNT];
	enum feed_state state;
	u64 serial;	 /* Of the next clip of records. */
	u32 last_stream; /* Of the last clip. */
	struct error error;

	const Dmvx__Mark *hold; /* Set by the caller: the record to stop at, or NULL. */
	u32 held_task;
	const Dmvx__Divergence *swap;
};

struct feed *feed_open(int fd, const struct notes *notes, struct error *error);
void feed_close(struct feed *feed);

/* If a follower's call differed from a record there, that call takes the record's place. */
void feed_swap(struct feed *feed, const Dmvx__Divergence *divergence);

/* Reads a batch, and adds the frames that the follower has room for. */
void feed_turn(struct feed *feed, struct queue *outbox);

/* Goes on from where it was held. */
void feed_release(struct feed *feed);

/* A frame from the follower about one stream. */
void feed_hear(struct feed *feed, const struct frame *frame);

/* Whether the follower has matched every whole record that it can be sent now. */
bool feed_is_checked(const struct feed *feed);

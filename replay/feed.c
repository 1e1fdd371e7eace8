#include "replay/feed.h"

#include <stdlib.h>
#include <string.h>

#include "base/cleanup.h"
#include "proto/record.h"
#include "proto/table.h"
#include "proto/window.h"
#include "proto/wire.h"
#include "replay/order.h"

#define BATCH_SIZE MIB
#define HELD_BYTES_MAX GIB
#define NUMBER_SIZE_MAX 10

struct feed *feed_open(int fd, const struct notes *notes, struct error *error)
{
	struct feed *feed = must(calloc(1, sizeof(*feed)));

	feed->notes = notes;
	if (recording_open(&feed->reader, fd, TRACK_STREAMS, error))
		return feed;
	free(feed);
	return NULL;
}

void feed_close(struct feed *feed)
{
	while (!LIST_EMPTY(&feed->reels.all))
		reel_free(&feed->reels, LIST_FIRST(&feed->reels.all));
	for (size_t i = 0; i < SHELF_COUNT; i++)
		queue_clear(&feed->shelves[i]);
	recording_close(&feed->reader);
	free(feed);
}

void feed_swap(struct feed *feed, const Dmvx__Divergence *divergence)
{
	if (divergence->has_moved_on && divergence->follower && divergence->follower->has_row)
		feed->swap = divergence;
}

/*
 * In the leader's layout the program would match its own record. So it is shown the call that the
 * follower made, as an entry that waits for agreement, and finds the same difference.
 */
static void swap_record(struct feed *feed, struct reel *reel, const struct record *original)
{
	const Dmvx__Side *side = feed->swap->follower, *leader = feed->swap->leader;
	bool is_part = original->type == RECORD_OFFER ||
		       (original->type == RECORD_ENTRY && original->flags & RECORD_PIECE);
	size_t data_size = larger(side->data.len, is_part && leader ? leader->data.len : 0);
	size_t room = sizeof(*original) + side->entry.len + NUMBER_SIZE_MAX + data_size;
	AUTO_FREE u8 *bytes = must(calloc(1, ROUND_UP(room, RECORD_ALIGN)));
	struct writer out = { bytes, sizeof(*original), .room = room };

	put_bytes(&out, side->entry.data, side->entry.len);
	put_number(&out, (s64)data_size);
	put_bytes(&out, side->data.data, side->data.len);
	/* A part is compared only as far as it goes, so one that ended early must still differ. */
	for (size_t i = side->data.len; leader && i < data_size; i++)
		put_byte(&out, (u8)~leader->data.data[i]);
	memcpy(bytes,
	       &(struct record){ .size = (u32)out.size,
				 .type = RECORD_ENTRY,
				 .flags = is_part ? RECORD_PIECE : 0,
				 .row = (u16)side->row,
				 .task = original->task,
				 .entry_size = (u32)side->entry.len,
				 .result = is_part ? original->result : 0 },
	       sizeof(*original));
	reel_truncate(&feed->reels, reel, reel->next);
	reel_append(&feed->reels, reel, bytes, ROUND_UP(out.size, RECORD_ALIGN));
	reel->next = reel_head(reel);
	reel->sealed = true;
}

/* A row that this release lacks has no number. Only a variant's scribble has no name either. */
static bool renumber(struct feed *feed, struct record *record)
{
	const Dmvx__Origin *origin = feed->notes->origin->origin;
	u16 recorded = record->row;

	record->row = feed->notes->rows[recorded];
	if (record->row < ROW_COUNT || recorded >= origin->n_rows)
		return true;
	feed->state = FEED_FAILED;
	return fail(&feed->error,
		    "it holds the call %.80s, which dmvx " DMVX_VERSION
		    " does not know; use dmvx %.40s, which made it",
		    origin->rows[recorded], origin->release ?: "of the release");
}

/* Deals with the header at "next", and moves that on. False if the reel must stay there. */
static bool pass_header(struct feed *feed, struct reel *reel)
{
	u8 *place = queue_front(&reel->unsent) + (reel->next - reel->sent);
	const Dmvx__Mark *hold = feed->hold;
	struct record record;

	memcpy(&record, place, sizeof(record));
	if (hold && hold->stream == reel->stream && hold->position <= reel->next) {
		feed->held_task = record.task;
		feed->state = FEED_HELD;
		return false;
	}
	if (feed->swap && feed->swap->stream == reel->stream &&
	    feed->swap->position == reel->next) {
		swap_record(feed, reel, &record);
		return true;
	}
	if (!renumber(feed, &record))
		return false;
	memcpy(place, &record, sizeof(record));
	if (record.type == RECORD_ENTRY)
		order_note_entry(&feed->reels, reel, reel->next, feed->serial);
	/* A size that is too small is for the follower to report, as it did in the run. */
	reel->next += ROUND_UP(larger(record.size, sizeof(record)), RECORD_ALIGN);
	return true;
}

static void walk(struct feed *feed, struct reel *reel)
{
	do {
		if (reel->next <= reel_head(reel))
			reel->whole = reel->next;
	} while (reel->next + sizeof(struct record) <= reel_head(reel) && pass_header(feed, reel));
	reel->sendable = smaller(reel->next, reel_head(reel));
	order_note_records(&feed->reels, reel, feed->serial++);
}

static bool take_read(struct feed *feed, struct reel *reel, const struct clip *clip,
		      const u8 *bytes)
{
	struct queue *shelf = clip->shelf < SHELF_COUNT ? &feed->shelves[clip->shelf] : NULL;

	if (clip->kind == CLIP_REREAD && shelf && queue_size(shelf)) {
		reel_keep_read(&feed->reels, reel, clip->kept, queue_front(shelf),
			       (u32)queue_size(shelf));
		return true;
	}
	if (clip->kind != CLIP_READ || (shelf && clip->size > SHELF_SIZE_MAX))
		return false;
	if (shelf) {
		queue_consume(shelf, queue_size(shelf));
		queue_append(shelf, bytes, clip->size);
	}
	reel_keep_read(&feed->reels, reel, clip->kept, bytes, clip->size);
	return true;
}

static bool take_clip(struct feed *feed, const struct clip *clip, const u8 *bytes)
{
	struct reel *reel = reel_get(&feed->reels, clip->stream);

	feed->last_stream = clip->stream;
	if (clip->kind != CLIP_RECORDS)
		return take_read(feed, reel, clip, bytes);
	if (!reel->sealed) {
		reel->kept_head = larger(reel->kept_head, clip->kept);
		reel_append(&feed->reels, reel, bytes, clip->size);
		walk(feed, reel);
	}
	return true;
}

/*
 * The leader could be ahead by no more than its rings hold. So a follower that is further behind
 * than that needs nothing that comes later in the file in order to catch up.
 */
static bool is_far_ahead(const struct feed *feed)
{
	const struct reel *reel = reel_find(&feed->reels, feed->last_stream);

	return reel && !reel->sealed &&
	       (reel_head(reel) - reel->acknowledged.ring > RING_SIZE ||
		reel->read_bytes > KEPT_SIZE);
}

static void read_batch(struct feed *feed)
{
	struct clip clip;

	for (u64 size = 0; feed->state == FEED_READING && size < BATCH_SIZE;
	     size += sizeof(clip) + clip.size) {
		if (is_far_ahead(feed)) {
			feed->state = FEED_FULL;
			return;
		}
		const u8 *bytes = recording_next(&feed->reader, &clip);

		if (!bytes) {
			feed->state = FEED_ENDED;
			return;
		}
		if (!take_clip(feed, &clip, bytes)) {
			feed->reader.damage = "is damaged";
			feed->state = FEED_ENDED;
		} else if (feed->reels.bytes > HELD_BYTES_MAX) {
			feed->state = FEED_FAILED;
			fail(&feed->error, "its streams need more than 1 GiB of memory at once");
		}
	}
}

void feed_turn(struct feed *feed, struct queue *outbox)
{
	struct reel *reel;

	if (feed->state == FEED_FULL)
		feed->state = FEED_READING;
	read_batch(feed);
	order_move_gates(&feed->reels);
	LIST_FOREACH (reel, &feed->reels.all, link)
		reel_send(&feed->reels, reel, outbox);
}

void feed_release(struct feed *feed)
{
	struct reel *reel = reel_get(&feed->reels, feed->hold->stream);

	feed->hold = NULL;
	feed->state = FEED_READING;
	walk(feed, reel);
}

void feed_hear(struct feed *feed, const struct frame *frame)
{
	struct reel *reel = reel_get(&feed->reels, frame->subject);

	if (frame->type == FRAME_OPEN)
		reel->open = true;
	else if (frame->type == FRAME_ACK && frame->size == POSITIONS_SIZE)
		reel_acknowledge(&feed->reels, reel, positions_get(frame->body));
	else if (frame->type == FRAME_CLOSE)
		reel_free(&feed->reels, reel);
}

bool feed_is_checked(const struct feed *feed)
{
	const struct reel *reel;

	LIST_FOREACH (reel, &feed->reels.all, link)
		if (reel->checked < reel->whole)
			return false;
	return true;
}

/*
 * The reader of recordings. An input that starts as a recording does is a whole file. Any other is
 * packed into one, so that the search need not get past zstd's checksums: it is a byte of choices,
 * the size of the notes in two bytes, the notes, and then the streams.
 */
#include <string.h>

#include "base/cleanup.h"
#include "proto/window.h"
#include "recording/writer.h"
#include "replay/outcome.h"
#include "tests/fuzz/fuzz.h"

#define PREFIX_SIZE 3
#define TURNS_MAX 64

enum choice {
	SWAPS = 1 << 0,
	HOLDS = 1 << 1,
	FOLLOWS = 1 << 2, /* Otherwise the follower opens its streams and takes nothing. */
};

void __wrap_complain(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	free(text_from(format, arguments));
	va_end(arguments);
}

static void pack_track(struct recording_writer *writer, enum track track, const u8 *bytes, u64 size)
{
	/* In small chunks, so that clips lie across them. */
	for (u64 part; (part = smaller(size, KIB)); bytes += part, size -= part)
		REQUIRE(!recording_append(writer, track, bytes, part, UINT64_MAX));
}

static int pack(const u8 *bytes, size_t size)
{
	struct recording_writer writer = { .fd = file_of("", 0) };
	u64 notes = smaller(bytes[1] | (u64)bytes[2] << 8, size - PREFIX_SIZE);

	pack_track(&writer, TRACK_NOTES, bytes + PREFIX_SIZE, notes);
	pack_track(&writer, TRACK_STREAMS, bytes + PREFIX_SIZE + notes, size - PREFIX_SIZE - notes);
	return writer.fd;
}

/* What a follower's connector would refuse must never be sent, whatever the file says. */
static void check_frames(struct feed *feed, struct queue *outbox)
{
	struct frame frame;

	for (; frame_peek(outbox, &frame); frame_consume(outbox, &frame)) {
		const struct reel *reel = reel_find(&feed->reels, frame.subject);

		REQUIRE(frame.type == FRAME_DATA && frame.size > POSITIONS_SIZE && reel);
		u64 end = positions_get(frame.body).ring, size = frame.size - POSITIONS_SIZE;

		REQUIRE(end <= reel->sent && end - reel->acknowledged.ring <= RING_SIZE);
		REQUIRE((end - size) % RING_SIZE + size <= RING_SIZE);
	}
	REQUIRE(!queue_size(outbox));
}

static void follow(struct feed *feed, bool takes)
{
	u8 tails[POSITIONS_SIZE];
	struct reel *reel;

	LIST_FOREACH (reel, &feed->reels.all, link) {
		REQUIRE(reel->sent <= reel->sendable && reel->whole <= reel->sendable);
		feed_hear(feed, &(struct frame){ .type = FRAME_OPEN, .subject = reel->stream });
		reel_find_read(reel, reel->kept_head, 1);
		if (!takes)
			continue;
		positions_put(tails, (struct positions){ reel->sent, reel->kept_head });
		feed_hear(feed, &(struct frame){ FRAME_ACK, reel->stream, sizeof(tails), tails });
		reel->checked = reel->sent;
	}
}

static void play(int fd, const struct notes *notes, u8 choices)
{
	const Dmvx__Report *report = notes_divergence(notes);
	struct error error;
	struct feed *feed = feed_open(fd, notes, &error);
	struct queue outbox = { 0 };

	if (report && choices & SWAPS)
		feed_swap(feed, report->divergence);
	if (report && choices & HOLDS)
		feed->hold = report->input;
	for (unsigned turn = 0; turn < TURNS_MAX; turn++) {
		feed_turn(feed, &outbox);
		check_frames(feed, &outbox);
		follow(feed, choices & FOLLOWS);
		if (feed->state == FEED_HELD)
			feed_release(feed);
	}
	if (report)
		outcome_diverged(notes, report->divergence, feed->swap);
	outcome_at_end(feed);
	queue_clear(&outbox);
	feed_close(feed);
}

int LLVMFuzzerTestOneInput(const u8 *bytes, size_t size)
{
	if (size < PREFIX_SIZE)
		return 0;
	AUTO_CLOSE int fd = memcmp(bytes, RECORDING_MAGIC, PREFIX_SIZE) ? pack(bytes, size)
									: file_of(bytes, size);
	Dmvx__Answer answer = DMVX__ANSWER__INIT;
	struct error error;
	struct notes *notes = notes_read(fd, &error);

	if (!notes)
		return 0;
	if (notes->asked_count)
		notes_answer(notes, notes->asked[0]->asked->question, &answer);
	play(fd, notes, bytes[0]);
	notes_free(notes);
	return 0;
}

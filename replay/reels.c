#include "replay/reels.h"

#include <search.h>
#include <stdlib.h>
#include <string.h>

#include "base/compare.h"
#include "base/error.h"
#include "proto/window.h"

struct kept_read {
	STAILQ_ENTRY(kept_read) link;
	u64 position;
	u32 size;
	u8 bytes[];
};

_Static_assert(offsetof(struct reel, stream) == 0, "a stream serves as a key");

struct reel *reel_find(const struct reels *reels, u32 stream)
{
	struct reel **found = tfind(&stream, &reels->by_stream, compare_u32);

	return found ? *found : NULL;
}

struct reel *reel_get(struct reels *reels, u32 stream)
{
	struct reel *reel = reel_find(reels, stream);

	if (reel)
		return reel;
	reel = must(calloc(1, sizeof(*reel)));
	reel->stream = stream;
	STAILQ_INIT(&reel->reads);
	must(tsearch(reel, &reels->by_stream, compare_u32));
	LIST_INSERT_HEAD(&reels->all, reel, link);
	reels->bytes += sizeof(*reel);
	return reel;
}

void reel_free(struct reels *reels, struct reel *reel)
{
	reel_acknowledge(reels, reel, (struct positions){ 0, UINT64_MAX });
	reels->bytes -= sizeof(*reel) + queue_size(&reel->unsent) + queue_size(&reel->entries) +
			queue_size(&reel->unchecked);
	queue_clear(&reel->unsent);
	queue_clear(&reel->entries);
	queue_clear(&reel->unchecked);
	tdelete(reel, &reels->by_stream, compare_u32);
	LIST_REMOVE(reel, link);
	free(reel);
}

void reel_append(struct reels *reels, struct reel *reel, const void *bytes, size_t size)
{
	queue_append(&reel->unsent, bytes, size);
	reels->bytes += size;
}

void reel_truncate(struct reels *reels, struct reel *reel, u64 position)
{
	u64 dropped = reel_head(reel) - position;

	reel->unsent.end -= dropped;
	reels->bytes -= dropped;
}

void reel_send(struct reels *reels, struct reel *reel, struct queue *outbox)
{
	u64 end = smaller(smaller(reel->sendable, reel->gate), reel->acknowledged.ring + RING_SIZE);

	while (reel->open && reel->sent < end) {
		u64 size = smaller(smaller(end - reel->sent, DATA_SIZE_MAX),
				   RING_SIZE - reel->sent % RING_SIZE);
		u8 *body = frame_add(outbox, FRAME_DATA, reel->stream, POSITIONS_SIZE + size);

		reel->sent += size;
		positions_put(body, (struct positions){ reel->sent, reel->kept_head });
		memcpy(body + POSITIONS_SIZE, queue_front(&reel->unsent), size);
		queue_consume(&reel->unsent, size);
		reels->bytes -= size;
	}
}

void reel_keep_read(struct reels *reels, struct reel *reel, u64 position, const u8 *bytes, u32 size)
{
	struct kept_read *read = must(malloc(sizeof(*read) + size));

	*read = (struct kept_read){ .position = position, .size = size };
	memcpy(read->bytes, bytes, size);
	STAILQ_INSERT_TAIL(&reel->reads, read, link);
	reel->read_bytes += size;
	reels->bytes += sizeof(*read) + size;
}

const u8 *reel_find_read(const struct reel *reel, u64 position, u32 size)
{
	const struct kept_read *read;

	STAILQ_FOREACH(read, &reel->reads, link)
	if (read->position == position && read->size == size)
		return read->bytes;
	return NULL;
}

void reel_acknowledge(struct reels *reels, struct reel *reel, struct positions tails)
{
	struct kept_read *read;

	reel->acknowledged = tails;
	while ((read = STAILQ_FIRST(&reel->reads)) &&
	       (read->position < tails.kept || tails.kept == UINT64_MAX)) {
		STAILQ_REMOVE_HEAD(&reel->reads, link);
		reel->read_bytes -= read->size;
		reels->bytes -= sizeof(*read) + read->size;
		free(read);
	}
}

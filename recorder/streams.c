/*
 * Spools the streams, in the connector's process. The record of a local read holds only a digest,
 * and the file may be gone by the time of a replay. So the bytes behind it are spooled first.
 */
#include "base/order.h"
#include "connector/pump/reads.h"
#include "recorder/internal.h"

/* Small enough that a replay of a torn file gets close to the tear. */
#define RECORDS_SIZE_MAX (64 * KIB)

static u8 shelved[SHELF_COUNT][DIGEST_SIZE];

static void put_clip(const struct clip *clip, const u8 *ring, u64 ring_size, u64 position)
{
	u64 at = position % ring_size, first = smaller(clip->size, ring_size - at);

	spool_put(TRACK_STREAMS, clip, sizeof(*clip));
	spool_put(TRACK_STREAMS, ring + at, first);
	spool_put(TRACK_STREAMS, ring, clip->size - first);
}

static void put_read(const struct tapped *tapped, const struct local_read *read)
{
	struct clip clip = { CLIP_READ, (u32)read->size, tapped->stream, NO_SHELF, read->position };
	const u8 *digest = read->digest;

	if (read->size <= SHELF_SIZE_MAX) {
		clip.shelf = (digest[0] | (u32)digest[1] << 8) % SHELF_COUNT;
		if (!memcmp(shelved[clip.shelf], digest, DIGEST_SIZE)) {
			clip.kind = CLIP_REREAD;
			clip.size = 0;
		}
		memcpy(shelved[clip.shelf], digest, DIGEST_SIZE);
	}
	put_clip(&clip, tapped->kept, KEPT_SIZE, read->position);
}

void streams_tap(const struct tapped *tapped)
{
	struct clip clip = { CLIP_RECORDS, .stream = tapped->stream, .kept = tapped->to.kept };
	struct local_read read;

	if (load_acquire(&spools->cut))
		return;
	while (reads_next(tapped->ring, tapped->mark, tapped->to.ring, &read))
		put_read(tapped, &read);
	for (u64 at = tapped->from.ring; at < tapped->to.ring; at += clip.size) {
		clip.size = (u32)smaller(tapped->to.ring - at, RECORDS_SIZE_MAX);
		put_clip(&clip, tapped->ring, RING_SIZE, at);
	}
}

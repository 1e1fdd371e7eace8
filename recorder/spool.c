#include <errno.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>

#include "base/order.h"
#include "recorder/internal.h"

struct spools *spools;

void spools_cut(int cause)
{
	shared_replace(&spools->cut, 0, cause);
}

const char *cut_text(int cause)
{
	switch (cause) {
	case CUT_BY_LAG:
		return "its disk could not keep up";
	case CUT_BY_DEATH:
		return "the process that wrote it has died";
	case EOVERFLOW:
		return "it has reached --record-limit";
	default:
		return strerror(cause);
	}
}

/* Returns 0 if the recording has been cut. */
static u64 await_room(const struct spool *spool)
{
	for (u32 waited_ms = 0; !load_acquire(&spools->cut); waited_ms++) {
		u64 room = SPOOL_SIZE - (spool->head - load_acquire(&spool->tail));

		if (room)
			return room;
		if (waited_ms == spools->patience_ms)
			spools_cut(CUT_BY_LAG);
		poll(NULL, 0, 1); /* The connector's sandbox has no other way to sleep. */
	}
	return 0;
}

void spool_put(enum track track, const void *bytes, size_t size)
{
	struct spool *spool = &spools->of[track];

	for (u64 done = 0, room; done < size && (room = await_room(spool));) {
		u64 at = spool->head % SPOOL_SIZE;
		u64 part = smaller(smaller(size - done, room), SPOOL_SIZE - at);

		memcpy(spool->bytes + at, (const u8 *)bytes + done, part);
		store_release(&spool->head, spool->head + part);
		done += part;
	}
}

u8 *note_pack(const Dmvx__Note *note, size_t *size)
{
	struct clip clip = { .kind = CLIP_NOTE, .size = (u32)dmvx__note__get_packed_size(note) };
	u8 *bytes = must(malloc(sizeof(clip) + clip.size));

	memcpy(bytes, &clip, sizeof(clip));
	*size = sizeof(clip) + dmvx__note__pack(note, bytes + sizeof(clip));
	return bytes;
}

#include "recording/reader.h"

#include <errno.h>
#include <string.h>
#include <unistd.h>
#include <zstd.h>

#define TORN "is torn"
#define DAMAGED "is damaged"

bool recording_open(struct recording_reader *reader, int fd, enum track track, struct error *error)
{
	struct recording_header header;
	ssize_t size = pread(fd, &header, sizeof(header), 0);

	*reader = (struct recording_reader){ .fd = fd, .track = track, .offset = sizeof(header) };
	if (size < 0)
		return fail(error, "%s", strerror(errno));
	if (size != sizeof(header) ||
	    memcmp(header.magic, RECORDING_MAGIC, sizeof(header.magic)) != 0)
		return fail(error, "it is not a recording; dmvx-run --record FILE makes one");
	if (!header.version || header.version > RECORDING_VERSION)
		return fail(error,
			    "it has version %u, and dmvx " DMVX_VERSION " reads only up to version "
			    "%d; use the release that made it, or a later one",
			    header.version, RECORDING_VERSION);
	return true;
}

static bool stop(struct recording_reader *reader, const char *damage)
{
	reader->damage = damage;
	return false;
}

static bool unpack(struct recording_reader *reader, const u8 *frame, size_t size)
{
	u8 *room = queue_reserve(&reader->unpacked, CHUNK_SIZE_MAX);
	size_t unpacked = ZSTD_decompress(room, CHUNK_SIZE_MAX, frame, size);

	if (ZSTD_isError(unpacked))
		return stop(reader, DAMAGED);
	reader->unpacked.end += unpacked;
	return true;
}

/* Passes one chunk, and unpacks it if it is of this track. */
static bool read_chunk(struct recording_reader *reader)
{
	static u8 frame[CHUNK_PACKED_MAX];
	struct chunk_header header;
	ssize_t size = pread(reader->fd, &header, sizeof(header), (off_t)reader->offset);

	if (size != sizeof(header))
		return stop(reader, size ? TORN : NULL);
	if (header.track >= TRACK_COUNT || !header.size || header.size > CHUNK_PACKED_MAX)
		return stop(reader, DAMAGED);
	u64 end = reader->offset + sizeof(header) + header.size;
	/* Of another track's chunk, the last byte is enough to show that it is all there. */
	u32 wanted = header.track == reader->track ? header.size : 1;

	if (pread(reader->fd, frame, wanted, (off_t)(end - wanted)) != (ssize_t)wanted)
		return stop(reader, TORN);
	if (header.track == reader->track && !unpack(reader, frame, header.size))
		return false;
	reader->offset = end;
	return true;
}

static bool fill(struct recording_reader *reader, size_t size)
{
	while (queue_size(&reader->unpacked) < size)
		if (reader->damage || !read_chunk(reader))
			return false;
	return true;
}

const u8 *recording_next(struct recording_reader *reader, struct clip *clip)
{
	queue_consume(&reader->unpacked, reader->given);
	reader->given = 0;
	if (!fill(reader, sizeof(*clip)))
		return NULL;
	memcpy(clip, queue_front(&reader->unpacked), sizeof(*clip));
	if (clip->size > CLIP_SIZE_MAX) {
		reader->damage = DAMAGED;
		return NULL;
	}
	if (!fill(reader, sizeof(*clip) + clip->size))
		return NULL;
	reader->given = sizeof(*clip) + clip->size;
	return queue_front(&reader->unpacked) + sizeof(*clip);
}

void recording_close(struct recording_reader *reader)
{
	queue_clear(&reader->unpacked);
}

#include "recording/writer.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/stat.h>
#include <zstd.h>

#include "base/cleanup.h"

/* The recorder shares its host with the program, so it spends as little as zstd allows. */
#define PACKING_LEVEL 1

_Static_assert(ZSTD_COMPRESSBOUND(CHUNK_SIZE_MAX) <= CHUNK_PACKED_MAX, "any chunk fits");

/* So that a short note can still follow the last whole chunk on a full disk. */
static int take_back(const struct recording_writer *writer, int cause)
{
	if (!ftruncate(writer->fd, (off_t)writer->size))
		lseek(writer->fd, (off_t)writer->size, SEEK_SET);
	return cause;
}

static int write_all(struct recording_writer *writer, const void *bytes, size_t size)
{
	for (size_t done = 0; done < size;) {
		ssize_t written = write(writer->fd, (const u8 *)bytes + done, size - done);

		if (written < 0 && errno != EINTR)
			return take_back(writer, errno);
		done += written > 0 ? (size_t)written : 0;
	}
	writer->size += size;
	return 0;
}

/*
 * An old file is replaced and never written to: somebody may still have it open, or have another
 * name for it. A device or a pipe is used as it is, unless another user could have put it there.
 */
static int open_privately(const char *path)
{
	struct stat status;

	if (lstat(path, &status) || S_ISREG(status.st_mode))
		return unlink(path) && errno != ENOENT
			       ? -1
			       : open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_NOFOLLOW | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);

	if (fd < 0 || fstat(fd, &status) || fcntl(fd, F_SETFL, 0))
		return -1;
	errno = EPERM;
	return S_ISREG(status.st_mode) || (status.st_uid && status.st_uid != geteuid())
		       ? -1
		       : take_fd(&fd);
}

bool recording_create(struct recording_writer *writer, const char *path, struct error *error)
{
	*writer = (struct recording_writer){ .fd = open_privately(path) };
	if (writer->fd < 0)
		return fail(error, "cannot write --record %s: %s", path,
			    errno == ELOOP ? "it is a symbolic link; name the file itself"
					   : strerror(errno));
	return true;
}

static int begin_file(struct recording_writer *writer)
{
	struct recording_header header = { .version = RECORDING_VERSION };

	memcpy(header.magic, RECORDING_MAGIC, sizeof(header.magic));
	return write_all(writer, &header, sizeof(header));
}

static ZSTD_CCtx *packer(void)
{
	static ZSTD_CCtx *made;

	if (!made) {
		made = must(ZSTD_createCCtx());
		ZSTD_CCtx_setParameter(made, ZSTD_c_compressionLevel, PACKING_LEVEL);
		ZSTD_CCtx_setParameter(made, ZSTD_c_checksumFlag, 1);
	}
	return made;
}

int recording_append(struct recording_writer *writer, enum track track, const void *bytes,
		     size_t size, u64 limit)
{
	static struct {
		struct chunk_header header;
		u8 frame[CHUNK_PACKED_MAX];
	} chunk;
	int cause = writer->size ? 0 : begin_file(writer);

	if (cause)
		return cause;
	size_t packed = ZSTD_compress2(packer(), chunk.frame, CHUNK_PACKED_MAX, bytes, size);

	if (ZSTD_isError(packed))
		return ENOMEM;
	chunk.header = (struct chunk_header){ track, (u32)packed };
	packed += sizeof(chunk.header);
	return writer->size + packed > limit ? EOVERFLOW : write_all(writer, &chunk, packed);
}

#include "cli/log/unpack.h"

#include <fcntl.h>
#include <string.h>
#include <zlib.h>

#include "base/cleanup.h"

#define GZIP_MAGIC "\x1f\x8b"

struct packed {
	gzFile file;
	struct error *damage;
};

static ssize_t read_packed(void *cookie, char *text, size_t room)
{
	struct packed *packed = cookie;
	size_t size = gzfread(text, 1, room, packed->file);
	int cause;

	gzerror(packed->file, &cause);
	if (size || cause == Z_OK)
		return (ssize_t)size;
	if (cause != Z_ERRNO)
		fail(packed->damage, "its compressed data is %s",
		     cause == Z_BUF_ERROR ? "cut short" : "damaged");
	return -1;
}

static int close_packed(void *cookie)
{
	AUTO_FREE struct packed *packed = cookie;

	return gzclose(packed->file) == Z_OK ? 0 : EOF;
}

/* zlib could pass plain text through, but would hold a pipe's lines back to fill its buffer. */
FILE *unpack_open(const char *path, struct error *damage)
{
	const cookie_io_functions_t functions = { .read = read_packed, .close = close_packed };
	int fd = open(path, O_RDONLY | O_CLOEXEC);
	char magic[sizeof(GZIP_MAGIC)] = "";

	if (fd < 0)
		return NULL;
	if (pread(fd, magic, sizeof(magic) - 1, 0) < 0 || strcmp(magic, GZIP_MAGIC) != 0)
		return must(fdopen(fd, "r"));
	struct packed *packed = must(malloc(sizeof(*packed)));

	*packed = (struct packed){ must(gzdopen(fd, "r")), damage };
	return must(fopencookie(packed, "r", functions));
}

const char *unpack_command(const char *start, size_t size)
{
	static const struct {
		const char *magic, *command;
	} formats[] = {
		{ GZIP_MAGIC, "zcat" },
		{ "\3757zXZ", "xzcat" },
		{ "BZh", "bzcat" },
		{ "\x28\xb5\x2f\xfd", "zstdcat" },
	};

	for (size_t i = 0; i < COUNT_OF(formats); i++) {
		size_t length = strlen(formats[i].magic);

		if (size >= length && !memcmp(start, formats[i].magic, length))
			return formats[i].command;
	}
	return NULL;
}

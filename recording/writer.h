/* Writes the chunks of a recording. For recorder/. */
#pragma once

#include "base/error.h"
#include "recording/format.h"

struct recording_writer {
	int fd;
	u64 size; /* Of the file so far. */
};

/* Makes the file, which only its owner can read. The first chunk brings the header. */
bool recording_create(struct recording_writer *writer, const char *path, struct error *error);

/* Returns 0 or an errno, which is EOVERFLOW if the file would grow past the limit. */
int recording_append(struct recording_writer *writer, enum track track, const void *bytes,
		     size_t size, u64 limit);

/* Reads one track of a recording, which is not trusted. For replay/. */
#pragma once

#include "base/error.h"
#include "connector/link/queue.h"
#include "recording/format.h"

struct recording_reader {
	int fd;
	enum track track;
	u64 offset;	    /* Of the next chunk. */
	const char *damage; /* Once the track has ended: what is wrong at that offset, or NULL. */
	struct queue unpacked;
	size_t given; /* The size of the clip that was returned last. */
};

/* Checks the file's header. The descriptor stays the caller's, and readers can share it. */
bool recording_open(struct recording_reader *reader, int fd, enum track track, struct error *error);

/* Returns the bytes of the next clip, which last until the next call, or NULL at the end. */
const u8 *recording_next(struct recording_reader *reader, struct clip *clip);

void recording_close(struct recording_reader *reader);

/*
 * The spool: one file, which holds what the leader's rings no longer do and a follower that is
 * behind has yet to get. It is handed out in blocks, which are used again once they have been read.
 */
#pragma once

#include "connector/link/queue.h"
#include "connector/pump/reads.h"

/* Bytes in the spool, which grow at their end and shrink at their start. Zeroed, it is empty. */
struct tape {
	u64 start, end;
	struct queue blocks;
};

/* Takes over an empty file, unless there is one already. */
void spool_open(int fd, u64 limit);

/* Every tape must be empty. */
void spool_close(void);

/* NULL, or why the spool is of no more use. It goes on from "follower NAME". */
const char *spool_fault(void);

static inline bool tape_is_empty(const struct tape *tape)
{
	return tape->start == tape->end;
}

/* Adds that part of a ring. Unless the tape is empty, it must start at the tape's end. */
bool tape_append(struct tape *tape, const u8 *ring, u64 from, u64 to);
bool tape_read(const struct tape *tape, u64 from, u8 *bytes, u64 size);

/* Frees all that lies before that position. */
void tape_trim(struct tape *tape, u64 position);

/* The bytes behind local reads are held by their digest, so a page that is read often costs once.
 */
void spool_keep_read(const struct local_read *read, const u8 *kept);
bool spool_find_read(const struct local_read *read, u8 *bytes);

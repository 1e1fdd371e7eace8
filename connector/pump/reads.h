/* Finds the local reads in a stream of the leader's. Their records hold a digest and no bytes. */
#pragma once

#include "engine/engine.h"

struct local_read {
	u8 digest[DIGEST_SIZE];
	u64 position, size; /* In the kept ring. The size is at most KEPT_MAX. */
};

/*
 * The mark is where a record starts, and moves on until it has passed a local read or reached the
 * end. The variant can write the ring, so what is found may be false, but is within bounds.
 */
bool reads_next(const u8 *ring, u64 *mark, u64 end, struct local_read *read);

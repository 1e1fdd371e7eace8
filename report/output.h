/* The part of a variant's output that came with a divergence. For report/. */
#pragma once

#include "base/types.h"
#include "proto/control.pb-c.h"

/* Offsets count from the start of the call's output, and are small enough to add to. */
struct output {
	const u8 *bytes;
	u64 start, end; /* What is here. */
	u64 size;	/* Of the whole. */
	bool present;
};

struct output output_of(const Dmvx__Side *side);

/* Finds the first byte that differs, or that only one has. False if none is in view. */
bool output_difference(const struct output *a, const struct output *b, u64 *offset);

/* The byte at an offset, or -1 if it is not here. */
static inline int output_byte(const struct output *output, u64 offset)
{
	if (offset < output->start || offset >= output->end)
		return -1;
	return output->bytes[offset - output->start];
}

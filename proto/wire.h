/*
 * The one bounded writer and the one bounded reader for record bytes. Freestanding.
 * Both fail softly and stay failed, so a caller checks once, at the end.
 */
#pragma once

#include <string.h>

#include "base/types.h"

struct writer {
	u8 *start;
	size_t size, room;
	bool failed;
};

struct reader {
	const u8 *at;
	size_t left;
	bool failed;
};

/* Returns where the next bytes go, or NULL if they do not fit. */
static inline u8 *put_space(struct writer *out, size_t size)
{
	if (size > out->room - out->size) {
		out->failed = true;
		return NULL;
	}
	out->size += size;
	return out->start + out->size - size;
}

static inline void put_bytes(struct writer *out, const void *bytes, size_t size)
{
	u8 *to = put_space(out, size);

	if (to && size)
		memcpy(to, bytes, size);
}

static inline void put_byte(struct writer *out, u8 byte)
{
	u8 *to = put_space(out, 1);

	if (to)
		*to = byte;
}

/* Numbers are zigzag LEB128, so that their width on one ISA or another does not show. */
static inline void put_number(struct writer *out, s64 number)
{
	u64 bits = (u64)number << 1 ^ (u64)(number >> 63);

	for (; bits >= 0x80; bits >>= 7)
		put_byte(out, (u8)(bits | 0x80));
	put_byte(out, (u8)bits);
}

/* Returns the next bytes, or NULL if there are too few. */
static inline const u8 *get_bytes(struct reader *in, size_t size)
{
	if (size > in->left) {
		in->failed = true;
		return NULL;
	}
	in->at += size;
	in->left -= size;
	return in->at - size;
}

static inline u8 get_byte(struct reader *in)
{
	const u8 *from = get_bytes(in, 1);

	return from ? *from : 0;
}

static inline s64 get_number(struct reader *in)
{
	u64 bits = 0;

	for (unsigned shift = 0; shift < 64; shift += 7) {
		u8 byte = get_byte(in);

		bits |= (u64)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return (s64)(bits >> 1) ^ -(s64)(bits & 1);
	}
	in->failed = true;
	return 0;
}

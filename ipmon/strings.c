/* The three functions that compilers assume, without vector registers. */
#include "ipmon/ipmon.h"

void *memcpy(void *restrict to, const void *restrict from, size_t size)
{
	ipmon_copy(to, from, size);
	return to;
}

typedef u64 __attribute__((may_alias, aligned(1))) loose_word;

void *memset(void *to, int byte, size_t size)
{
	u8 *at = to;

	for (; size >= sizeof(u64); size -= sizeof(u64), at += sizeof(u64))
		*(loose_word *)at = 0x0101010101010101UL * (u8)byte;
	while (size--)
		*at++ = (u8)byte;
	return to;
}

int memcmp(const void *first, const void *second, size_t size)
{
	const u8 *a = first, *b = second;

	for (; size >= sizeof(u64) && *(const loose_word *)a == *(const loose_word *)b;
	     size -= sizeof(u64)) {
		a += sizeof(u64);
		b += sizeof(u64);
	}
	for (; size; size--, a++, b++)
		if (*a != *b)
			return *a - *b;
	return 0;
}

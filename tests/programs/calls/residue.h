/* For cases whose memory holds bytes that differ between variants. */
#pragma once

#include "tests/programs/network.h"

/* The first round traps to the monitor. By the last, every site is patched. */
#define ROUNDS 20

#define SOIL(object) fill_with_residue(&(object), sizeof(object))

/* Checks that this part of a soiled object still holds this variant's own residue. */
static inline void expect_own(const void *object, size_t start, size_t end)
{
	char own[end + 1];

	fill_with_residue(own, end);
	CHECK(!memcmp((const char *)object + start, own + start, end - start));
}

/* The kernel wrote just that many bytes at the start of a soiled object. */
#define EXPECT_WRITTEN(object, size) \
	(consume(&(object), size), expect_own(&(object), size, sizeof(object)))

static inline void enable(int fd, int level, int option)
{
	OK(setsockopt(fd, level, option, &(int){ 1 }, sizeof(int)));
}

/* Finds the function that a call would have reached without this library. For shims/ only. */
#pragma once

#include "base/types.h"

struct segment {
	const char *object; /* Its path, as the loader holds it: "" for the program. */
	uintptr_t start, size;
};

static inline bool segment_holds(const struct segment *segment, const void *address)
{
	return (uintptr_t)address - segment->start < segment->size;
}

/* The loaded segment that holds the address, or zeros. */
struct segment symbols_segment(const void *address);

/* The function as that loaded object and its dependencies define it, or NULL. */
void *symbols_in(const char *object, const char *name);

/* The function that code at "caller" meant, even in a library opened with RTLD_LOCAL, or NULL. */
void *symbols_meant(const void *caller, const char *name);

/*
 * The fetch cache's memory of what has been read from a variant. A byte that is read again is the
 * byte that was read first, whatever has become of it since. The idea is SafeFetch's (Duta,
 * Aloserij and Giuffrida, USENIX Security 2024). A zeroed cache is empty. For memory.c.
 */
#pragma once

#include <bsd/sys/tree.h>

#include "monitor/trace/region.h"

struct fetch_cache {
	RB_HEAD(pieces, piece) pieces;
	struct region storage;
};

/* Reads the variant itself: all of the bytes, or it fails. */
typedef bool fetch_source(const void *variant, void *to, u64 from, size_t size);

/* Asks the source at most once, and only if some byte is new. A failure leaves nothing behind. */
bool fetch_read(struct fetch_cache *cache, void *to, u64 from, size_t size, fetch_source *source,
		const void *variant);

/* The monitor has written these bytes, and must see them when it reads them back. */
void fetch_overwrite(struct fetch_cache *cache, u64 to, const void *from, size_t size);

void fetch_forget(struct fetch_cache *cache);

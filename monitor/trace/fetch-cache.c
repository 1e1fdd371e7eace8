#include "monitor/trace/fetch-cache.h"

#include <string.h>

/* Pieces never overlap, so their ends order them as their starts do. */
struct piece {
	u64 start, end;
	RB_ENTRY(piece) node;
	u8 bytes[];
};

static int compare_ends(const struct piece *a, const struct piece *b)
{
	return (a->end > b->end) - (a->end < b->end);
}

RB_GENERATE_INTERNAL(pieces, piece, node, compare_ends, __attribute__((unused)) static)

/* The piece that holds the address, or else the first above it. */
static struct piece *piece_from(struct fetch_cache *cache, u64 address)
{
	return RB_NFIND(pieces, &cache->pieces, &(struct piece){ .end = address + 1 });
}

static void remember(struct fetch_cache *cache, u64 start, u64 end, const u8 *bytes)
{
	struct piece *piece = region_take(&cache->storage, sizeof(*piece) + (end - start));

	piece->start = start;
	piece->end = end;
	memcpy(piece->bytes, bytes, end - start);
	RB_INSERT(pieces, &cache->pieces, piece);
}

bool fetch_read(struct fetch_cache *cache, void *to, u64 from, size_t size, fetch_source *source,
		const void *variant)
{
	struct piece *piece = piece_from(cache, from);
	bool asked = false;
	u64 end;

	if (__builtin_add_overflow(from, size, &end))
		return false;
	for (u64 at = from, stop; at < end; at = stop) {
		u8 *place = (u8 *)to + (at - from);

		if (piece && piece->start <= at) {
			stop = smaller(piece->end, end);
			memcpy(place, piece->bytes + (at - piece->start), stop - at);
			piece = RB_NEXT(pieces, &cache->pieces, piece);
			continue;
		}
		/* All the rest at the first gap. Later pieces are then laid over it. */
		if (!asked && !source(variant, place, at, end - at))
			return false;
		asked = true;
		stop = piece ? smaller(piece->start, end) : end;
		remember(cache, at, stop, place);
	}
	return true;
}

void fetch_overwrite(struct fetch_cache *cache, u64 to, const void *from, size_t size)
{
	for (struct piece *piece = piece_from(cache, to); piece && piece->start < to + size;
	     piece = RB_NEXT(pieces, &cache->pieces, piece)) {
		u64 start = larger(piece->start, to), end = smaller(piece->end, to + size);

		memcpy(piece->bytes + (start - piece->start), (const u8 *)from + (start - to),
		       end - start);
	}
}

void fetch_forget(struct fetch_cache *cache)
{
	RB_INIT(&cache->pieces);
	region_free(&cache->storage);
}

#include "monitor/trace/region.h"

#include <stdlib.h>

#include "base/error.h"

/* Most calls need no more, and malloc has a fast path up to about this size. */
#define FIRST_CHUNK_SIZE 1000
#define LATER_CHUNK_SIZE (32 * KIB)

struct chunk {
	struct chunk *older;
	_Alignas(max_align_t) u8 bytes[];
};

static u8 *add_chunk(struct region *region, size_t size)
{
	size_t whole;
	struct chunk *chunk =
		must(__builtin_add_overflow(size, sizeof(*chunk), &whole) ? NULL : malloc(whole));

	chunk->older = region->chunks;
	region->chunks = chunk;
	return chunk->bytes;
}

void *region_take(struct region *region, size_t size)
{
	/* On its own, so that what is left of the present chunk is not wasted. */
	if (size > LATER_CHUNK_SIZE / 4)
		return add_chunk(region, size);
	size = ROUND_UP(larger(size, 1), _Alignof(max_align_t));
	if (size > region->left) {
		region->left = region->next ? LATER_CHUNK_SIZE : larger(size, FIRST_CHUNK_SIZE);
		region->next = add_chunk(region, region->left);
	}
	region->next += size;
	region->left -= size;
	return region->next - size;
}

void region_free(struct region *region)
{
	for (struct chunk *chunk = region->chunks, *older; chunk; chunk = older) {
		older = chunk->older;
		free(chunk);
	}
	*region = (struct region){ 0 };
}

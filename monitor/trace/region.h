/* Memory that is handed out in order and freed all at once. A zeroed region is empty. */
#pragma once

#include "base/types.h"

struct region {
	struct chunk *chunks;
	u8 *next;
	size_t left;
};

/* Aligned for any object, and not cleared. Aborts if there is no memory. */
void *region_take(struct region *region, size_t size) __attribute__((returns_nonnull));
void region_free(struct region *region);

/* Where a mapping goes for which the program names no address, if not where the kernel would. */
#include <sys/mman.h>

#include "monitor/image/internal.h"
#include "proto/zones.h"

/*
 * A loader that is part of libc first maps a library's whole span read-only, like any other file,
 * and only then its code over that.
 */
static bool begins_library(const struct image *image, const struct wish *wish)
{
	Elf64_Ehdr header;

	return !image->loader.end && !wish->offset && !(wish->flags & MAP_SHARED) &&
	       pread(wish->file, &header, sizeof(header), 0) == sizeof(header) &&
	       !memcmp(header.e_ident, ELFMAG, SELFMAG) && header.e_type == ET_DYN;
}

u64 layout_hint(struct process *process, const struct wish *wish)
{
	/* The kernel randomises these only if it did so at the exec. */
	if (wish->flags & MAP_LOW)
		return zone_place_low(process->image, wish->length);
	bool is_library = begins_library(process->image, wish);

	if (!is_library && !wish->is_code)
		return 0;
	u64 place = layout_place_code(process, wish->length, page_size());

	if (is_library)
		layout_add_module(process, place, wish->length);
	return place;
}

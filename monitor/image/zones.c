/*
 * The map of the address space. It is cut into areas, each area into a zone for every variant, and
 * the seeds say where in its zone a thing lies. Every choice is among at least as many places as
 * Linux has by default: 2^28 pages for code, the heap and mappings, and 2^22 for the stack.
 *
 * The areas keep clear of those that AddressSanitizer takes, and lie below the lowest base that the
 * kernel ever picks for mappings.
 */
#include "monitor/image/internal.h"
#include "proto/zones.h"

#define TIB (1UL << 40)
#define VARIANTS_MAX (FOLLOWERS_MAX + 1)

#define CODE_ZONE TIB
#define WINDOW_AREA (0x28 * TIB)
#define WINDOW_AREA_END (0x50 * TIB)

/* Both have zones of one size, so that congruent variants agree on every distance between data. */
#define HEAP_AREA (0x55 * TIB)
#define MAPPINGS_AREA (0x65 * TIB)
#define DATA_ZONE (TIB + TIB / 4)

/* The stack grows down from the start of the heap's zone, where no other mapping is ever made. */
#define STACK_ROOM (64 * GIB)
#define STACK_RANGE (64 * GIB)

/* Where a module's stubs go if they cannot lie with the libraries. */
#define STUB_ROOM (2 * GIB)
#define STUBS_BELOW (STUB_AREAS_MAX * STUB_AREA_SIZE)
#define GAP_PAGES_MAX 256

/* What x86-64 gives to MAP_32BIT, and how far into it the kernel begins at most. */
#define LOW_AREA GIB
#define LOW_AREA_END (2 * GIB)
#define LOW_RANGE (32 * MIB)

_Static_assert(VARIANTS_MAX == 8, "the areas hold eight zones, and place_of() needs a power of 2");

/* No two variants have the same place, and one variant's says little about another's. */
static u64 place_of(const struct seeds *seeds, u32 variant, u64 area)
{
	u64 bits = seed_draw(&seeds->common, FOR_PLACES, 0, area);

	return (variant * (bits >> 32 | 1) + bits) % VARIANTS_MAX;
}

u64 zone_window(const struct seeds *seeds, u32 variant)
{
	const u64 stride = VARIANTS_MAX * WINDOW_SIZE;
	u64 strides = (WINDOW_AREA_END - WINDOW_AREA) / stride;

	return WINDOW_AREA + seed_draw(&seeds->own, FOR_WINDOW, 0, 0) % strides * stride +
	       place_of(seeds, variant, WINDOW_AREA) * WINDOW_SIZE;
}

static u64 pages_below(u64 bits, u64 limit)
{
	return bits % (limit / page_size()) * page_size();
}

static u64 draw_code(struct image *image, u64 limit)
{
	return pages_below(
		seed_draw(&images.setup.seeds->own, FOR_CODE, image->exec, image->draws++), limit);
}

static u64 code_zone(void)
{
	return CODE_AREA + images.setup.variant * CODE_ZONE;
}

static u64 anywhere_in_zone(struct image *image, u64 size, u64 alignment)
{
	return ROUND_UP(code_zone() + draw_code(image, CODE_ZONE - STUB_ROOM - size - alignment),
			alignment);
}

/* As natively, its address says nothing about the libraries'. */
u64 zone_place_executable(struct process *process, u64 size, u64 alignment)
{
	size = smaller(size, CODE_ZONE / 8);
	u64 place = anywhere_in_zone(process->image, size, alignment);

	process->image->executable = (struct range){ place, place + size + STUB_ROOM };
	return place;
}

static bool has_room(const struct image *image, u64 place, u64 size)
{
	return place >= code_zone() + STUBS_BELOW &&
	       place + size <= code_zone() + CODE_ZONE - STUB_ROOM &&
	       (place + size <= image->executable.start || place >= image->executable.end);
}

u64 layout_place_code(struct process *process, u64 size, u64 alignment)
{
	struct image *image = process->image;
	/* The gap makes the distance between two libraries differ too. */
	u64 gap = draw_code(image, GAP_PAGES_MAX * page_size());
	u64 place = ROUND_UP(image->next_code + gap, alignment);

	size = ROUND_UP(smaller(size, CODE_ZONE / 8), page_size());
	while (!has_room(image, place, size))
		place = anywhere_in_zone(image, size, alignment);
	image->first_code = image->first_code ?: place;
	image->next_code = place + size;
	return place;
}

u64 zone_place_low(struct image *image, u64 size)
{
	const struct seeds *seeds = images.setup.seeds;
	u64 bits =
		seed_draw(image->same_low ? &seeds->common : &seeds->own, FOR_LOW, image->exec, 0);

	size = ROUND_UP(smaller(size, LOW_AREA), page_size());
	if (!image->next_low || image->next_low + size > LOW_AREA_END)
		image->next_low = LOW_AREA + pages_below(bits, LOW_RANGE);
	image->next_low += size;
	return image->next_low - size;
}

static enum layout_kind kind_for(const char *executable)
{
	const struct policy *policy = images.setup.policy;

	return executable && trees_hold(&policy->same_data_programs, executable) ? LAYOUT_SAME_DATA
										 : policy->layout;
}

struct data_layout zone_place_data(u32 exec, const char *executable)
{
	const struct seeds *seeds = images.setup.seeds;
	enum layout_kind kind = kind_for(executable);
	const struct seed *seed = kind == LAYOUT_DISJOINT ? &seeds->own : &seeds->common;
	u32 variant = kind == LAYOUT_SAME_DATA ? 0 : images.setup.variant;
	u64 zone = place_of(seeds, variant, HEAP_AREA) * DATA_ZONE;
	u64 stacks = HEAP_AREA + zone + STACK_ROOM;

	return (struct data_layout){
		.agrees = kind != LAYOUT_DISJOINT,
		.stack = stacks + pages_below(seed_draw(seed, FOR_STACK, exec, 0), STACK_RANGE),
		.stack_gap = seed_draw(seed, FOR_STACK, exec, 1) % STACK_GAP_MAX,
		.heap = stacks + STACK_RANGE + pages_below(seed_draw(seed, FOR_HEAP, exec, 0), TIB),
		.mappings = MAPPINGS_AREA + zone + DATA_ZONE -
			    pages_below(seed_draw(seed, FOR_MAPPINGS, exec, 0), TIB),
	};
}

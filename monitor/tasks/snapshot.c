#include "monitor/tasks/snapshot.h"

#include <stdlib.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "monitor/tasks/internal.h"

#define PAGES_AT_ONCE 4096UL
#define PAGE_IN_USE (3ULL << 62) /* Present or swapped: see the kernel's pagemap.rst. */
#define PAGE_OF_FILE (1ULL << 61)
#define MAPPING_SIZE_MAX (4 * GIB) /* Asking about the pages of a larger one takes too long. */
#define PIECE_SIZE (256 * KIB)
#define RESIDUE_MAX (16 * KIB)
#define STATIC_DISCOUNT 8
#define STEP_MAX (1U << 26)

/* Text and the upper halves of most fractions lie above this. They move in large steps too. */
#define COUNT_MAX (1U << 29)

void atlas_read(struct atlas *atlas, const struct task *task)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;
	size_t room = 0;

	for (atlas->count = 0; mapping_next(maps, &mapping);) {
		if (atlas->count == room) {
			room = 2 * room + 64;
			atlas->mappings =
				must(reallocarray(atlas->mappings, room, sizeof(mapping)));
		}
		if (mapping.range.start - tasks.setup.window >= WINDOW_SIZE)
			atlas->mappings[atlas->count++] = mapping;
	}
}

void atlas_free(struct atlas *atlas)
{
	free(atlas->mappings);
	*atlas = (struct atlas){ 0 };
}

/* The first mapping that ends after the address, or the end of the list. */
static size_t place_of(const struct atlas *atlas, u64 address)
{
	size_t low = 0;

	for (size_t high = atlas->count; low < high;) {
		size_t middle = (low + high) / 2;

		if (atlas->mappings[middle].range.end <= address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

const struct mapping *atlas_find(const struct atlas *atlas, u64 address)
{
	size_t place = place_of(atlas, address);

	if (place < atlas->count && atlas->mappings[place].range.start <= address)
		return &atlas->mappings[place];
	return place && atlas->mappings[place - 1].range.end == address
		       ? &atlas->mappings[place - 1]
		       : NULL;
}

struct range atlas_module(const struct atlas *atlas, u64 address)
{
	const struct mapping *first = atlas_find(atlas, address), *last = first;
	const struct mapping *end = atlas->mappings + atlas->count;

	if (!first || !*first->name)
		return first ? first->range : (struct range){ 0 };
	while (first > atlas->mappings && !strcmp(first[-1].name, first->name))
		first--;
	while (last + 1 < end && !strcmp(last[1].name, first->name))
		last++;
	if (last + 1 < end && !*last[1].name && last[1].range.start == last->range.end)
		last++;
	return (struct range){ first->range.start, last->range.end };
}

bool atlas_is_static(const struct atlas *atlas, u64 address)
{
	const struct mapping *mapping = atlas_find(atlas, address);
	bool is_bss = mapping && mapping > atlas->mappings && *mapping[-1].name == '/' &&
		      mapping[-1].range.end == mapping->range.start;

	return is_bss || (mapping && *mapping->name == '/');
}

/* A program may have stored a number over one half of a stale pointer, so each is judged alone. */
bool atlas_shows_address(const struct atlas *atlas, u64 word, unsigned half)
{
	if (!(word >> 32))
		return false;
	if (!half)
		return atlas_find(atlas, word) || word - tasks.setup.window < WINDOW_SIZE;
	size_t place = place_of(atlas, word >> 32 << 32);

	return word >> 32 == tasks.setup.window >> 32 ||
	       (place < atlas->count && atlas->mappings[place].range.start >> 32 <= word >> 32);
}

static u64 size_of(struct range range)
{
	return range.end - range.start;
}

static void add_page(struct snapshot *snapshot, u64 page)
{
	size_t count = snapshot->run_count;

	if (count && snapshot->runs[count - 1].end == page) {
		snapshot->runs[count - 1].end += page_size();
		return;
	}
	if (!(count & (count + 1)))
		snapshot->runs =
			must(reallocarray(snapshot->runs, 2 * count + 1, sizeof(struct range)));
	snapshot->runs[snapshot->run_count++] = (struct range){ page, page + page_size() };
}

/* Gives how much it has added. A private page that is still the file's has never been written. */
static u64 add_pages(struct snapshot *snapshot, int pagemap, const struct mapping *mapping,
		     u64 room)
{
	static u64 entries[PAGES_AT_ONCE];
	u64 added = 0, count;

	for (u64 at = mapping->range.start; at < mapping->range.end; at += count * page_size()) {
		count = smaller((mapping->range.end - at) / page_size(), PAGES_AT_ONCE);
		if (pread(pagemap, entries, count * sizeof(u64),
			  (off_t)(at / page_size() * sizeof(u64))) !=
		    (ssize_t)(count * sizeof(u64)))
			break;
		for (u64 i = 0; i < count; i++) {
			if (added == room)
				return added;
			if (entries[i] & PAGE_IN_USE &&
			    (mapping->shared || !(entries[i] & PAGE_OF_FILE))) {
				add_page(snapshot, at + i * page_size());
				added += page_size();
			}
		}
	}
	return added;
}

static int compare_sizes(const void *one, const void *other)
{
	u64 a = size_of((*(const struct mapping *const *)one)->range);
	u64 b = size_of((*(const struct mapping *const *)other)->range);

	return (a > b) - (a < b);
}

/* Past the fetch cache, which would keep a second copy. What cannot be read counts as zeros. */
static void read_pages(const struct task *task, u8 *to, u64 from, u64 size)
{
	ssize_t done = process_vm_readv(task->tracee.tid, &(struct iovec){ to, size }, 1,
					&(struct iovec){ (void *)from, size }, 1, 0);

	done = done < 0 ? 0 : done;
	memset(to + done, 0, size - (u64)done);
}

void snapshot_take(struct snapshot *snapshot, const struct task *task, const struct atlas *atlas)
{
	AUTO_FCLOSE FILE *pagemap = tracee_open_proc(&task->tracee, "pagemap");
	AUTO_FREE const struct mapping **order = must(calloc(atlas->count + 1, sizeof(void *)));
	size_t count = 0;
	u64 size = 0;

	snapshot_free(snapshot);
	for (size_t i = 0; i < atlas->count; i++)
		if (atlas->mappings[i].writable &&
		    size_of(atlas->mappings[i].range) <= MAPPING_SIZE_MAX)
			order[count++] = &atlas->mappings[i];
	qsort(order, count, sizeof(void *), compare_sizes);
	for (size_t i = 0; i < count && pagemap; i++)
		size += add_pages(snapshot, fileno(pagemap), order[i], SNAPSHOT_SIZE_MAX - size);
	u8 *to = snapshot->bytes = must(malloc(size + 1));

	for (size_t i = 0; i < snapshot->run_count; to += size_of(snapshot->runs[i++]))
		read_pages(task, to, snapshot->runs[i].start, size_of(snapshot->runs[i]));
}

void snapshot_free(struct snapshot *snapshot)
{
	free(snapshot->runs);
	free(snapshot->bytes);
	*snapshot = (struct snapshot){ 0 };
}

/* In an executable that is not position-independent, an address is as small as a count. */
static bool may_be_low_address(const struct atlas *atlas, u32 value)
{
	return !(value % sizeof(u64)) && atlas_find(atlas, value);
}

/*
 * A count has moved further than a flag or a reference count has. Larger numbers may be hashes
 * of addresses, so they are the second choice, and addresses are the last.
 */
static void weigh(struct change *best, const struct atlas *atlas, u64 floor, u64 address, u64 old,
		  u64 new)
{
	/* Calls that have returned left this, and it need not mean the same at the next visit. */
	bool is_residue = floor - 1 - address < RESIDUE_MAX;

	for (unsigned half = 0; half < 2; half++) {
		u32 from = (u32)(old >> 32 * half), to = (u32)(new >> 32 * half);
		u32 step = (u32)smaller(to - from, from - to);
		bool may_count = !is_residue && step < STEP_MAX &&
				 (to < COUNT_MAX || !(new >> 32)) &&
				 !may_be_low_address(atlas, from) && !may_be_low_address(atlas, to);
		/* It may have counted since the start, and some of that depended on addresses. */
		u32 worth = step > STATIC_DISCOUNT && atlas_is_static(atlas, address)
				    ? (u32)larger(step / STATIC_DISCOUNT, STATIC_DISCOUNT)
				    : step;
		struct change change = { address + half * sizeof(u32),
					 atlas_shows_address(atlas, new, half) ||
						 atlas_shows_address(atlas, old, half),
					 may_count ? worth : 1 };

		if (step && (!best->address || change.is_address < best->is_address ||
			     (change.is_address == best->is_address && change.step > best->step)))
			*best = change;
	}
}

bool snapshot_compare(const struct snapshot *snapshot, const struct task *task,
		      const struct atlas *atlas, u64 floor, struct change *best)
{
	AUTO_FREE u64 *now = must(malloc(PIECE_SIZE));
	const u64 *then = (const u64 *)snapshot->bytes;

	*best = (struct change){ 0 };
	for (const struct range *run = snapshot->runs; run < snapshot->runs + snapshot->run_count;
	     run++) {
		for (u64 at = run->start, size; at < run->end; at += size) {
			size = smaller(run->end - at, PIECE_SIZE);
			read_pages(task, (u8 *)now, at, size);
			for (u64 i = memcmp(now, then, size) ? 0 : size; i < size / sizeof(u64);
			     i++)
				if (now[i] != then[i])
					weigh(best, atlas, floor, at + i * sizeof(u64), then[i],
					      now[i]);
			then += size / sizeof(u64);
		}
	}
	return best->address;
}

/*
 * Which blocks of a file a variant may have stored to. A page that a process has touched is in its
 * page table, so the cost of a comparison follows the pages touched and not the size of the file.
 */
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/mapped/internal.h"

/* So little is compared whole. That is as quick, and finds stores whose pages were reclaimed. */
#define WHOLE_SIZE_MAX (256 * KIB)

#define PAGE_PRESENT_OR_SWAPPED (3ULL << 62)
#define ENTRIES_AT_ONCE 4096

u32 blocks_count(struct range range)
{
	return (u32)(ROUND_UP(range_size(range), BLOCK_SIZE) / BLOCK_SIZE);
}

struct range block_range(struct range range, u32 index)
{
	u64 start = range.start + index * BLOCK_SIZE;

	return range_common(range, (struct range){ start, start + BLOCK_SIZE });
}

/* Where the view shows that range of its file. */
static struct range addresses_of(const struct view *view, struct range range)
{
	struct range part = range_common(view_in_file(view, EVERYTHING), range);
	u64 start = view->range.start + (part.start - view->offset);

	return (struct range){ start, start + range_size(part) };
}

/* If the page table cannot be read, as after the process has died, every page counts. */
static void mark_view(bool *touched, struct range range, const struct view *view, int table)
{
	static u64 entries[ENTRIES_AT_ONCE];
	struct range addresses = addresses_of(view, range);
	u64 page = page_size(), end = ROUND_UP(addresses.end, page) / page;

	for (u64 first = addresses.start / page, count; first < end; first += count) {
		count = smaller(end - first, ENTRIES_AT_ONCE);
		bool known = pread(table, entries, count * sizeof(u64),
				   (off_t)(first * sizeof(u64))) == (ssize_t)(count * sizeof(u64));

		for (u64 i = 0; i < count; i++) {
			if (known && !(entries[i] & PAGE_PRESENT_OR_SWAPPED))
				continue;
			struct range one = { (first + i) * page, (first + i + 1) * page };
			struct range part = range_common(view_in_file(view, one), range);

			touched[(part.start - range.start) / BLOCK_SIZE] = true;
			touched[(part.end - 1 - range.start) / BLOCK_SIZE] = true;
		}
	}
}

static bool shows(const struct view *view, u32 file, struct range range)
{
	return view->file == file && view->writable && range_size(addresses_of(view, range));
}

static FILE *open_page_table(const struct process *process)
{
	const struct task *task = process_live_task(process);

	return task ? tracee_open_proc(&task->tracee, "pagemap") : NULL;
}

bool *blocks_touched(struct task *task, u32 file, struct range range)
{
	bool *touched = task_keep(task, calloc(blocks_count(range) + 1, sizeof(bool)));

	if (range_size(range) <= WHOLE_SIZE_MAX)
		return memset(touched, true, blocks_count(range));
	FOR_EACH_PROCESS (process) {
		AUTO_FCLOSE FILE *table = NULL;

		if (process->group != task->process->group)
			continue;
		FOR_EACH_VIEW(view, process)
		{
			if (!shows(view, file, range))
				continue;
			table = table ?: open_page_table(process);
			mark_view(touched, range, view, table ? fileno(table) : -1);
		}
	}
	return touched;
}

/* That loses nothing in a shared mapping, so the view must be sure to be one still. */
void blocks_forget_touches(struct task *task, u32 file, struct range range)
{
	if (range_size(range) <= WHOLE_SIZE_MAX || space_of(task->process)->inexact)
		return;
	FOR_EACH_VIEW(view, task->process)
	{
		struct range addresses = addresses_of(view, range);

		if (shows(view, file, range))
			TASK_CALL(task, SYS_madvise, addresses.start, range_size(addresses),
				  MADV_DONTNEED);
	}
}

const u8 *block_read(int fd, struct range block)
{
	static u8 bytes[BLOCK_SIZE];
	ssize_t got = pread(fd, bytes, range_size(block), (off_t)block.start);
	u64 size = got < 0 ? 0 : (u64)got;

	memset(bytes + size, 0, range_size(block) - size);
	return bytes;
}

void block_digest(u8 digest[DIGEST_SIZE], int fd, struct range block, u64 secret)
{
	digest_compute(digest, block_read(fd, block), range_size(block), secret);
}

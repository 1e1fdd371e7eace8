/* The leader's table of mapped files. */
#include <fcntl.h>
#include <search.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/order.h"
#include "base/slab.h"
#include "monitor/mapped/internal.h"

#define NO_DEVICE UINT64_MAX

static struct slab_type file_slabs = SLAB_TYPE(struct mapped_file);
static void *by_number, *by_identity;
static u32 *dropped;
static size_t dropped_count;
static u16 epoch;
static bool any_exposed;

_Static_assert(offsetof(struct mapped_file, number) == 0, "a number serves as a key");

struct mapped_file *mapped_file_numbered(u32 number)
{
	struct mapped_file **found = tfind(&number, &by_number, compare_u32);

	return found ? *found : NULL;
}

bool mapped_files_exist(void)
{
	return by_identity;
}

void mapped_files_tell(struct group *group)
{
	group->control->nothing_exposed = !any_exposed;
	store_release(&group->control->file_epoch, epoch);
}

/*
 * Any descriptor of any process may lead to the file. So each is looked at again at its next use,
 * which costs nothing for those that are not used.
 */
static void outdate_file_maps(void)
{
	epoch = epoch % UINT16_MAX + 1;
	FOR_EACH_GROUP (group)
		mapped_files_tell(group);
}

u32 mapped_file_flags(const struct stat *status)
{
	const struct mapped_file *file = mapped_file_of(status, false);

	return (u32)epoch << FILE_EPOCH_SHIFT | (file ? FILE_MAPPED : 0) |
	       (file && file->exposed_count ? FILE_EXPOSED : 0);
}

static int compare_identities(const void *a, const void *b)
{
	const struct mapped_file *left = a, *right = b;

	return memcmp(left->identity, right->identity, sizeof(left->identity));
}

static struct mapped_file *identified(u64 device, u64 inode, bool add)
{
	static u32 count;
	struct mapped_file key = { .identity = { device, inode } }, *file;
	struct mapped_file **found = tfind(&key, &by_identity, compare_identities);

	if (found || !add)
		return found ? *found : NULL;
	/* The count wraps. */
	while (!++count || tfind(&count, &by_number, compare_u32))
		;
	file = slab_new(&file_slabs);
	*file = (struct mapped_file){
		.number = count, .fd = -1, .identity = { device, inode }, .watch = -1
	};
	must(tsearch(file, &by_number, compare_u32));
	must(tsearch(file, &by_identity, compare_identities));
	outdate_file_maps();
	return file;
}

struct mapped_file *mapped_file_of(const struct stat *status, bool add)
{
	return identified(status->st_dev, status->st_ino, add);
}

struct mapped_file *mapped_segment(int id)
{
	return identified(NO_DEVICE, (u64)id, true);
}

struct mapped_file *mapped_file_at(const struct task *task, u64 fd)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd/%d", task->tracee.tid, (int)fd);
	struct stat status;

	return !stat(path, &status) ? mapped_file_of(&status, false) : NULL;
}

int open_anew(int fd)
{
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);

	return open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
}

/* The program's own descriptor comes second: it may have O_DIRECT, and would prolong its locks. */
void mapped_file_hold(struct mapped_file *file, int fd)
{
	count_up(&file->users);
	if (file->fd >= 0 || fd < 0)
		return;
	if (!is_spare_descriptor(fd, QUARTERS_FOR_FILES)) {
		notice("stores to some mapped files are not compared: the monitor is short of "
		       "descriptors; raise the hard limit on open files");
		file->doubt = DOUBT_CHANGED;
		return;
	}
	outside_catch_up();
	file->fd = open_anew(fd);
	if (file->fd < 0)
		file->fd = fcntl(fd, F_DUPFD_CLOEXEC, 0);
	outside_catch_up_after(file);
}

void mapped_file_forget_stores(struct mapped_file *file)
{
	outside_unwatch(file);
	free(file->exposed);
	file->exposed = NULL;
	file->exposed_count = 0;
	file->kept = file->opened_outside = file->sent_out = false;
	file->doubt = DOUBT_NONE;
}

void mapped_file_release(struct mapped_file *file)
{
	struct stat status;

	if (count_down(&file->users))
		return;
	/* The copies may have drifted from the file, so its next mapping must start afresh. */
	if (file->kept && file->doubt && !fstat(file->fd, &status) && status.st_nlink)
		mapped_file_drop(file);
	if (!file->kept)
		mapped_file_forget_stores(file);
	close(take_fd(&file->fd));
}

/* Keeps the ranges in order, and merges those that touch. */
static void add_exposed(struct mapped_file *file, struct range part)
{
	struct range *ranges =
		must(reallocarray(file->exposed, file->exposed_count + 1, sizeof(part)));
	size_t first = 0, end;

	while (first < file->exposed_count && ranges[first].end < part.start)
		first++;
	for (end = first; end < file->exposed_count && ranges[end].start <= part.end; end++)
		part = (struct range){ smaller(part.start, ranges[end].start),
				       larger(part.end, ranges[end].end) };
	memmove(ranges + first + 1, ranges + end, (file->exposed_count - end) * sizeof(part));
	ranges[first] = part;
	file->exposed = ranges;
	file->exposed_count += 1 + first - end;
}

void mapped_file_expose(struct mapped_file *file, struct range part)
{
	if (!file->exposed_count) {
		any_exposed = true;
		outside_watch(file);
		outdate_file_maps();
	}
	file->kept = true;
	add_exposed(file, part);
}

void mapped_file_drop(struct mapped_file *file)
{
	dropped = must(reallocarray(dropped, dropped_count + 1, sizeof(*dropped)));
	dropped[dropped_count++] = file->number;
	file->kept = false;
}

u32 *mapped_files_dropped(struct task *task, size_t *count)
{
	u32 *numbers = dropped ? task_keep(task, dropped) : NULL;

	*count = dropped_count;
	dropped = NULL;
	dropped_count = 0;
	return numbers;
}

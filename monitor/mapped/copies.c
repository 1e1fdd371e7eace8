/*
 * A follower keeps one memfd for each mapped file, so that all its mappings of the file see the
 * same bytes, and nothing that it maps can change under it.
 */
#include <search.h>
#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/slab.h"
#include "monitor/mapped/internal.h"
#include "monitor/tasks/maps.h"

#define COPY_NAME "dmvx-file-"

/* What is kept of copies that nothing maps, in case their files are mapped again. */
#define IDLE_COUNT_MAX 32
#define IDLE_SIZE_MAX (32 * MIB)

#define SWEEP_SECONDS 0.5
#define SWEEP_SECONDS_PER_COPY_OR_TASK 0.002

static struct slab_type copy_slabs = SLAB_TYPE(struct copy);
static void *by_number;
static LIST_HEAD(, copy) copies; /* The one that was used last comes first. */
static struct ev_loop *loop;
static ev_timer timer;

_Static_assert(offsetof(struct copy, number) == 0, "a number serves as a key");

static struct copy *numbered(u32 number)
{
	struct copy **found = tfind(&number, &by_number, compare_u32);

	return found ? *found : NULL;
}

static void destroy(struct copy *copy)
{
	LIST_REMOVE(copy, link);
	close(copy->fd);
	tdelete(copy, &by_number, compare_u32);
	slab_free(&copy_slabs, copy);
}

static u64 memory_of(const struct copy *copy)
{
	struct stat status;

	return fstat(copy->fd, &status) ? 0 : (u64)status.st_blocks * S_BLKSIZE;
}

static void mark(u32 number)
{
	struct copy *copy = numbered(number);

	if (copy)
		copy->used = true;
}

static void mark_mapped(const struct process *process)
{
	const struct task *task = process_live_task(process);
	AUTO_FCLOSE FILE *maps = task ? tracee_open_proc(&task->tracee, "maps") : NULL;
	struct mapping mapping;

	while (mapping_next(maps, &mapping)) {
		const char *name = strstr(mapping.name, COPY_NAME);

		if (name)
			mark((u32)strtoul(name + strlen(COPY_NAME), NULL, 10));
	}
}

/* Most unmapping is private, so the monitor has to look which copies are still wanted. */
static void mark_wanted(void)
{
	struct copy *copy;

	LIST_FOREACH (copy, &copies, link)
		copy->used = copy->kept;
	FOR_EACH_PROCESS (process)
		mark_mapped(process);
	FOR_EACH_TASK (task)
		mark(task->in_hand.mapped.file);
}

/* Returns how many copies are left. */
static unsigned sweep(void)
{
	struct copy *copy, *next;
	unsigned left = 0, idle = 0;
	u64 idle_size = 0;

	mark_wanted();
	LIST_FOREACH_SAFE (copy, &copies, link, next) {
		if (!copy->used &&
		    (++idle > IDLE_COUNT_MAX || (idle_size += memory_of(copy)) > IDLE_SIZE_MAX))
			destroy(copy);
		else
			left++;
	}
	return left;
}

/* It goes on for as long as much memory could come free without the monitor hearing of it. */
static void sweep_in_time(struct ev_loop *own_loop, ev_timer *own_timer, int events)
{
	unsigned left = sweep();
	struct copy *copy;
	u64 size = 0;

	(void)events;
	LIST_FOREACH (copy, &copies, link)
		size += memory_of(copy);
	own_timer->repeat = SWEEP_SECONDS + (left + tasks_count()) * SWEEP_SECONDS_PER_COPY_OR_TASK;
	if (size <= IDLE_SIZE_MAX)
		ev_timer_stop(own_loop, own_timer);
}

void copies_start(struct ev_loop *own_loop)
{
	loop = own_loop;
	ev_timer_init(&timer, sweep_in_time, 0, SWEEP_SECONDS);
}

struct copy *copy_find(u32 number)
{
	struct copy *copy = numbered(number);

	if (!copy)
		return NULL;
	LIST_REMOVE(copy, link);
	LIST_INSERT_HEAD(&copies, copy, link);
	if (!ev_is_active(&timer))
		ev_timer_again(loop, &timer);
	return copy;
}

/* What maps it keeps its bytes, but the monitor can no longer reach them. */
static void give_up_oldest(void)
{
	struct copy *copy, *oldest = NULL;

	LIST_FOREACH (copy, &copies, link)
		if (!oldest || oldest->kept || !copy->kept)
			oldest = copy;
	FOR_EACH_TASK (task)
		if (oldest && task->in_hand.mapped.file == oldest->number)
			return;
	notice("some mapped files are no longer kept in step: the monitor is short of descriptors; "
	       "raise the hard limit on open files");
	if (oldest)
		destroy(oldest);
}

struct copy *copy_make(u32 number)
{
	static unsigned until_sweep = IDLE_COUNT_MAX;

	if (numbered(number))
		return copy_find(number);
	if (!until_sweep--)
		until_sweep = IDLE_COUNT_MAX + sweep() / 4 + tasks_count();
	AUTO_FREE char *name = text_format(COPY_NAME "%u", number);
	int fd = memfd_create(name, MFD_CLOEXEC);

	/* Anew, so that it takes the number that has come free. */
	if (fd >= 0 && !is_spare_descriptor(fd, QUARTERS_FOR_FILES)) {
		close(fd);
		give_up_oldest();
		fd = memfd_create(name, MFD_CLOEXEC);
	}
	if (fd < 0)
		return NULL;
	struct copy *copy = slab_new(&copy_slabs);

	*copy = (struct copy){ .number = number, .fd = fd };
	must(tsearch(copy, &by_number, compare_u32));
	LIST_INSERT_HEAD(&copies, copy, link);
	return copy_find(number);
}

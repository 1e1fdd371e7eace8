/*
 * Mapped data files. The leader numbers them. A follower keeps one memfd for each, so that all its
 * mappings of a file see the same bytes, and nothing that it maps can change under it.
 */
#include <fcntl.h>
#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/slab.h"
#include "monitor/calls/internal.h"
#include "monitor/tasks/maps.h"

#define COPY_NAME "dmvx-file-"
#define SWEEP_AFTER 32

struct mapped_file {
	u64 device, inode;
	u32 number;
};

struct copy {
	u32 file;
	int fd;
	bool used; /* Since the last sweep. */
	LIST_ENTRY(copy) link;
};

static struct slab_type copy_slabs = SLAB_TYPE(struct copy);
static struct slab_type file_slabs = SLAB_TYPE(struct mapped_file);
static LIST_HEAD(, copy) copies;

static int compare_files(const void *a, const void *b)
{
	return memcmp(a, b, offsetof(struct mapped_file, number));
}

/* 0 for a file that has never been mapped. */
u32 mapped_file_number(const struct stat *status, bool add)
{
	static void *files;
	static u32 count;
	struct mapped_file key = { status->st_dev, status->st_ino, count + 1 };
	struct mapped_file **found = tfind(&key, &files, compare_files);

	if (found || !add)
		return found ? (*found)->number : 0;
	must(tsearch(memcpy(slab_new(&file_slabs), &key, sizeof(key)), &files, compare_files));
	return ++count;
}

static struct copy *copy_find(u32 file)
{
	struct copy *copy;

	LIST_FOREACH (copy, &copies, link)
		if (copy->file == file)
			break;
	if (copy)
		copy->used = true;
	return copy;
}

static void mark_mapped(const struct task *task)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;

	while (mapping_next(maps, &mapping)) {
		const char *name = strstr(mapping.name, COPY_NAME);

		if (name)
			copy_find((u32)strtoul(name + strlen(COPY_NAME), NULL, 10));
	}
}

/* Unmapping is private, so the monitor has to look which copies are still wanted. */
static unsigned sweep(void)
{
	struct copy *copy, *next;

	unsigned kept = 0;

	FOR_EACH_PROCESS (process)
		mark_mapped(LIST_FIRST(&process->tasks));
	LIST_FOREACH_SAFE (copy, &copies, link, next) {
		if (copy->used) {
			copy->used = false;
			kept++;
			continue;
		}
		LIST_REMOVE(copy, link);
		close(copy->fd);
		slab_free(&copy_slabs, copy);
	}
	return kept;
}

/* The descriptor stays this module's. */
int copy_open(u32 file, bool create)
{
	static unsigned until_sweep = SWEEP_AFTER;
	struct copy *copy = copy_find(file);

	if (copy || !create)
		return copy ? copy->fd : -1;
	if (!until_sweep--)
		until_sweep =
			SWEEP_AFTER + sweep() / 4 + tasks_count(); /* It reads all their maps. */
	AUTO_FREE char *name = text_format(COPY_NAME "%u", file);

	copy = slab_new(&copy_slabs);
	*copy = (struct copy){ .file = file, .fd = memfd_create(name, MFD_CLOEXEC), .used = true };
	LIST_INSERT_HEAD(&copies, copy, link);
	return copy->fd;
}

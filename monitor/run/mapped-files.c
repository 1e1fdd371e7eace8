#include "monitor/run/mapped-files.h"

#include <search.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/tasks/maps.h"

#define STAMPS_MAX 65536

/* A file as the run last left it. */
struct stamp {
	u64 identity[2];
	struct timespec modified;
	bool takes_stores; /* Those change it at times that the monitor does not see. */
};

static void *stamps;

static int compare_stamps(const void *first, const void *second)
{
	return memcmp(first, second, sizeof(((struct stamp *)0)->identity));
}

static struct stamp *find_stamp(const struct stat *file)
{
	struct stamp key = { .identity = { file->st_dev, file->st_ino } };
	struct stamp **found = tfind(&key, &stamps, compare_stamps);

	return found ? *found : NULL;
}

static void stamp_file(const struct task *task, u64 fd, bool takes_stores)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd/%d", task->tracee.tid, (int)fd);
	static unsigned count;
	struct stat file;

	if (stat(path, &file) || !S_ISREG(file.st_mode) || !file.st_nlink)
		return;
	struct stamp *stamp = find_stamp(&file);

	if (!stamp && count == STAMPS_MAX)
		return;
	if (!stamp) {
		stamp = must(malloc(sizeof(*stamp)));
		*stamp = (struct stamp){ .identity = { file.st_dev, file.st_ino } };
		must(tsearch(stamp, &stamps, compare_stamps));
		count++;
	}
	stamp->modified = file.st_mtim;
	stamp->takes_stores |= takes_stores;
}

void mapped_files_note(struct task *task)
{
	const struct call *call = &task->call;

	if (is_error(call->result))
		return;
	if (call->row->hook == HOOK_MMAP && !(argument(call, 3) & MAP_ANONYMOUS))
		stamp_file(task, argument(call, 4),
			   argument(call, 3) & MAP_SHARED && argument(call, 2) & PROT_WRITE);
	else if (call->row->flags & ROW_CHANGES && call->file.flags & FILE_MAPPED)
		stamp_file(task, argument(call, 0), false);
}

static bool has_changed(const char *path)
{
	struct stat file;
	const struct stamp *stamp = path[0] == '/' && !stat(path, &file) ? find_stamp(&file) : NULL;

	return stamp && !stamp->takes_stores &&
	       (stamp->modified.tv_sec != file.st_mtim.tv_sec ||
		stamp->modified.tv_nsec != file.st_mtim.tv_nsec);
}

char *mapped_files_find_changed(const struct task *task)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;

	while (mapping_next(maps, &mapping))
		if (has_changed(mapping.name))
			return must(strdup(mapping.name));
	return NULL;
}

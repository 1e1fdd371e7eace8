/*
 * Mirror trees. A follower repeats the program's writes in a copy of each such file, so that what
 * is read back need not cross the link. The copies have no names, so nothing else on its host can
 * reach them; like local files they are only a cache, checked against the leader's digests.
 *
 * Each such file is also one of the run's own channels, and so is a file of files.own, which
 * has no copy. That is what gives a follower its own bytes where they differ from the leader's.
 */
#include "monitor/calls/mirror.h"

#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/calls/channels.h"
#include "monitor/calls/internal.h"
#include "monitor/mapped/mapped.h"

#define MIRRORS_MAX 256
#define SEEDED_SIZE_MAX (256 * MIB)

static struct mirror {
	u64 identity;
	int fd;
	bool open;
} mirrors[MIRRORS_MAX];

/* ipmon opens the files of local trees by itself, and so would never find their channels. */
static bool may_hold_own_bytes(const struct task *task, const char *path, const struct stat *status)
{
	const struct policy *policy = calls.policy;

	return !trees_hold(&policy->local, path) &&
	       (trees_hold(&policy->mirror, path) ||
		(policy->own_files == OWN_MIRROR && file_is_tasks_own(task, status)));
}

/* Adds the file at one argument, if the name at the other is no place for it. */
static unsigned add_if_misplaced(struct task *task, unsigned from, unsigned to, struct stat *lost)
{
	AUTO_FREE char *old = argument_path(task, from), *new = argument_path(task, to);

	if (!old || !new || stat(old, lost) || !channels_find_file(lost))
		return 0;
	*strrchr(new, '/') = '\0';
	AUTO_CLOSE int folder = open(new, O_PATH | O_CLOEXEC);

	return folder >= 0 && !may_hold_own_bytes(task, own_descriptor_path(task, folder), lost);
}

static unsigned add_if_opened_up(struct task *task, const char *path, u64 mode, struct stat *lost)
{
	AUTO_CLOSE int file = path ? open(path, O_PATH | O_CLOEXEC) : -1;

	if (fstat(file, lost) || !channels_find_file(lost))
		return 0;
	lost->st_mode = S_IFREG | ((mode_t)mode & ALLPERMS);
	return !may_hold_own_bytes(task, own_descriptor_path(task, file), lost);
}

unsigned mirror_find_lost(struct task *task, struct stat lost[2])
{
	const struct call *call = &task->call;
	AUTO_FREE char *path = NULL;
	unsigned count;

	switch (call->decoded.row) {
	case ROW_linkat:
		return add_if_misplaced(task, 1, 3, lost);
	case ROW_renameat2:
		count = add_if_misplaced(task, 1, 3, lost);
		if (argument(call, 4) & RENAME_EXCHANGE)
			count += add_if_misplaced(task, 3, 1, lost + count);
		return count;
	case ROW_fchmod:
		path = text_format("/proc/%d/fd/%d", task->tracee.tid, (int)argument(call, 0));
		return add_if_opened_up(task, path, argument(call, 1), lost);
	case ROW_fchmodat:
		path = argument_path(task, 1);
		return add_if_opened_up(task, path, argument(call, 2), lost);
	default:
		return 0;
	}
}

void mirror_propose(struct task *task, const char *target, Dmvx__Annex *annex)
{
	AUTO_FREE char *path =
		text_format("/proc/%d/fd/%d", task->tracee.tid, (int)task->call.result);
	struct stat status;
	bool in_tree = trees_hold(&calls.policy->mirror, target);

	if (!(in_tree || calls.policy->own_files == OWN_MIRROR) || stat(path, &status) ||
	    !S_ISREG(status.st_mode))
		return;
	if (may_hold_own_bytes(task, target, &status) && !mapped_file_of(&status, false))
		channels_add_file(task, (u64)task->call.result, &status);
	if (!in_tree)
		return;
	annex->mirrored = task_new_message(task, &dmvx__mirrored_file__descriptor);
	annex->mirrored->path = (char *)target;
	annex->mirrored->identity = status.st_ino ^ status.st_dev << 40;
	annex->mirrored->size = (u64)status.st_size;
}

/* It starts as this host's file of that name, if there is one. */
static int make_copy(const Dmvx__MirroredFile *leaders)
{
	int copy =
		open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	AUTO_CLOSE int own = file_open_public(leaders->path);

	sendfile(copy, own, NULL, smaller(leaders->size, SEEDED_SIZE_MAX));
	return copy;
}

s64 mirror_give_copy(struct task *task, const Dmvx__MirroredFile *leaders)
{
	struct mirror *mirror = &mirrors[leaders->identity % MIRRORS_MAX];

	if (!trees_hold(&calls.policy->mirror, leaders->path))
		return -1;
	if (!mirror->open || mirror->identity != leaders->identity) {
		if (mirror->open)
			close(mirror->fd);
		mirror->identity = leaders->identity;
		mirror->fd = make_copy(leaders);
		mirror->open = mirror->fd >= 0;
	}
	if (!mirror->open || (!leaders->size && ftruncate(mirror->fd, 0)))
		return -1;
	return task_give_fd(task, mirror->fd);
}

void mirror_opened(struct task *task, const Dmvx__MirroredFile *leaders,
		   s64 (*copy)(struct task *, const Dmvx__MirroredFile *))
{
	struct call *call = &task->call;
	struct file file = { .flags = FILE_LOCAL | FILE_MIRROR };

	if (task->process->borrowed || call->flags & RECORD_LOCAL)
		return;
	if (argument(call, 2) & O_APPEND)
		file.offset = leaders->size;
	else if (!copy)
		file.sole_at = file_sole_mark(call);
	if (copy && (file.real = (s32)copy(task, leaders)) >= 0)
		file.flags |= FILE_REAL;
	file_set(call, (u64)call->result, &file);
}

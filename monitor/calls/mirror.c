/*
 * Mirror trees. A follower repeats the program's writes in a copy of each such file, so that what
 * is read back need not cross the link. The copies have no names, so nothing else on its host can
 * reach them; like local files they are only a cache, checked against the leader's digests.
 */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"

#define MIRRORS_MAX 256
#define SEEDED_SIZE_MAX (256 * MIB)

static struct mirror {
	u64 identity;
	int fd;
	bool open;
} mirrors[MIRRORS_MAX];

void mirror_propose(struct task *task, const char *target, Dmvx__Annex *annex)
{
	AUTO_FREE char *path =
		text_format("/proc/%d/fd/%d", task->tracee.tid, (int)task->call.result);
	struct stat status;

	if (!trees_hold(&calls.policy->mirror, target) || stat(path, &status) ||
	    !S_ISREG(status.st_mode))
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
	if (copy && (file.real = (s32)copy(task, leaders)) >= 0)
		file.flags |= FILE_REAL;
	file_set(call, (u64)call->result, &file);
}

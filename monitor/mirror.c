/*
 * Mirror trees. A follower repeats the program's writes in a copy of each such file, so that what
 * is read back need not cross the link. The copies have no names, so nothing else on its host can
 * reach them; like local files they are only a cache, checked against the leader's digests.
 */
#include <fcntl.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/carry.h"

#define MIRRORS_MAX 256
#define SEEDED_SIZE_MAX (256 * MIB)

static struct mirror {
	u64 identity;
	int fd;
	bool open;
} mirrors[MIRRORS_MAX];

void mirror_propose(struct task *task, const char *target, Dmvx__Annex *annex)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd/%d", task->tid, (int)task->call.result);
	struct stat status;

	if (!trees_hold(&run.policy->mirror, target) || stat(path, &status) ||
	    !S_ISREG(status.st_mode))
		return;
	annex->path = (char *)target;
	ANNEX_SET(annex, identity, status.st_ino ^ status.st_dev << 40);
	ANNEX_SET(annex, file_size, (u64)status.st_size);
}

/* It starts as this host's file of that name, if there is one. */
static int make_copy(const Dmvx__Annex *annex)
{
	int copy =
		open(getenv("TMPDIR") ?: "/var/tmp", O_TMPFILE | O_RDWR | O_EXCL | O_CLOEXEC, 0600);
	AUTO_CLOSE int own = file_open_public(annex->path);

	sendfile(copy, own, NULL, smaller(annex->file_size, SEEDED_SIZE_MAX));
	return copy;
}

static s64 give_copy(struct task *task, const Dmvx__Annex *annex)
{
	struct mirror *mirror = &mirrors[annex->identity % MIRRORS_MAX];

	if (!annex->path || !trees_hold(&run.policy->mirror, annex->path))
		return -1;
	if (!mirror->open || mirror->identity != annex->identity) {
		if (mirror->open)
			close(mirror->fd);
		mirror->identity = annex->identity;
		mirror->fd = make_copy(annex);
		mirror->open = mirror->fd >= 0;
	}
	if (!mirror->open || (!annex->file_size && ftruncate(mirror->fd, 0)))
		return -1;
	return task_give_fd(task, mirror->fd);
}

void mirror_opened(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct file file = { .flags = FILE_LOCAL | FILE_MIRROR };

	if (task->process->borrowed || call->flags & RECORD_LOCAL)
		return;
	if (argument(call, 2) & O_APPEND)
		file.offset = annex->file_size;
	if (run.follower && (file.real = (s32)give_copy(task, annex)) >= 0)
		file.flags |= FILE_REAL;
	file_set(call, (u64)call->result, &file);
}

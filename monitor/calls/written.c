/*
 * Programs and libraries that the run itself writes. A remote follower will not find them on its
 * disk, so it repeats its own variant's writes in a copy: see monitor/image/stand-in.h.
 *
 * The leader's monitor sees the first write to every empty file. It goes on watching if that starts
 * an ELF header or, as a linker does, leaves the start of the file for later.
 */
#include <fcntl.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/image/elf.h"
#include "monitor/image/stand-in.h"

/* Each costs a stop, so a sparse database is not watched for ever. */
#define CHANGES_MAX 8192

static struct watched {
	u64 device, inode;
	u32 number, changes;
} watched[WRITTEN_FILES_MAX];

static struct watched *watched_find(const struct stat *status)
{
	for (struct watched *file = watched; file < watched + WRITTEN_FILES_MAX; file++)
		if (file->number && file->device == status->st_dev && file->inode == status->st_ino)
			return file;
	return NULL;
}

bool written_may_be_code(const char *link, const struct stat *status)
{
	struct stat opened;

	/* A descriptor's link in /proc shows whether it is open for writing. */
	return S_ISREG(status->st_mode) && (!status->st_size || watched_find(status)) &&
	       !lstat(link, &opened) && opened.st_mode & S_IWUSR;
}

static struct watched *watch(const struct stat *status)
{
	static u32 count;
	struct watched *file = &watched[++count % WRITTEN_FILES_MAX];

	*file = (struct watched){ status->st_dev, status->st_ino, count, 0 };
	return file;
}

static bool starts_like_code(int fd, bool may_be_blank)
{
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", fd);
	AUTO_CLOSE int readable = open(link, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	char start[SELFMAG];
	ssize_t size = pread(readable, start, sizeof(start), 0);

	return size > 0 && (!memcmp(start, ELFMAG, (size_t)size) || (may_be_blank && !start[0]));
}

void written_lead(struct task *task, Dmvx__Annex *annex)
{
	const struct call *call = &task->call;
	struct stat status;

	if (!(call->file.flags & FILE_MAYBE_CODE) || call->result < 0)
		return;
	AUTO_CLOSE int fd = task_take_fd(task, argument(call, 0));

	if (fstat(fd, &status) || !status.st_size)
		return;
	struct watched *file = watched_find(&status);
	u64 offset = written_offset(call, fd, (u64)status.st_size);
	/* A memfd is often given its size first. */
	bool may_be_blank = file || (call->result ? offset : !status.st_nlink);

	if ((u64)status.st_size > WRITTEN_SIZE_MAX || (file && ++file->changes > CHANGES_MAX) ||
	    !starts_like_code(fd, may_be_blank)) {
		if (file)
			file->number = 0;
		return;
	}
	annex->written = task_new_message(task, &dmvx__written__descriptor);
	annex->written->number = (file ?: watch(&status))->number;
	annex->written->offset = offset;
	annex->written->size = (u64)status.st_size;
}

/* If this fails, the copy will not be the leader's build. */
void written_follow(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__Written *change = annex->written;
	int copy = change ? stand_in_written(change->number) : -1;

	if (copy < 0 || change->size > WRITTEN_SIZE_MAX || change->offset > change->size)
		return;
	/* Only a write has bytes, compared or not. What sendfile copies, the variant never holds.
	 */
	struct data own =
		task->call.row->flags & ROW_ANY_FD ? data_taken(&task->call) : (struct data){ 0 };

	if (!ftruncate(copy, (off_t)change->size))
		file_write_range(copy, change->offset, own.bytes,
				 smaller(own.size, change->size - change->offset));
}

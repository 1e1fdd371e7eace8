#include "monitor/image/stand-in.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"
#include "monitor/image/elf.h"
#include "policy/allow.h"

#define OPENED_MAX 32

static const struct trees *allowed;
static char *opened[OPENED_MAX];

static struct written {
	u32 number;
	int fd;
} written[WRITTEN_FILES_MAX];

void stand_ins_start(const struct trees *may_run)
{
	allowed = may_run;
}

int stand_in_written(u32 number)
{
	struct written *file = &written[number % WRITTEN_FILES_MAX];

	if (!allowed || !number)
		return -1;
	if (file->number != number) {
		if (file->number)
			close(file->fd);
		*file = (struct written){ number, memfd_create("dmvx-written", MFD_CLOEXEC) };
	}
	return file->fd;
}

void stand_in_note_opened(struct task *task, u64 path_at)
{
	static unsigned count;
	const char *path = allowed ? task_read_path(task, path_at) : NULL;

	if (!path)
		return;
	const char *folder = path[0] == '/' ? NULL : task_link(task, "cwd");
	char **place = &opened[count++ % OPENED_MAX];

	free(*place);
	*place = folder ? text_format("%s/%s", folder, path) : must(strdup(path));
}

/* By way of O_PATH, since merely opening a device or a pipe can do something. */
static int open_same_build(struct task *task, const char *path, const char *build_id)
{
	AUTO_CLOSE int found = open(path, O_PATH | O_CLOEXEC);
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", found);
	struct stat status;
	char magic[SELFMAG];

	if (fstat(found, &status) || !S_ISREG(status.st_mode) || status.st_size < SELFMAG)
		return -1;
	AUTO_CLOSE int fd = open(link, O_RDONLY | O_CLOEXEC);

	if (pread(fd, magic, SELFMAG, 0) != SELFMAG || memcmp(magic, ELFMAG, SELFMAG) != 0 ||
	    strcmp(executable_build_id(task, fd), build_id) != 0)
		return -1;
	return take_fd(&fd);
}

static int open_in_proc(struct task *task, const char *format, int first, int second,
			const char *build_id)
{
	char path[64];

	snprintf(path, sizeof(path), format, first, second);
	return open_same_build(task, path, build_id);
}

static int open_if_allowed(struct task *task, const char *path, const char *build_id)
{
	struct error error;

	return path && allow_path(allowed, path, &error) ? open_same_build(task, path, build_id)
							 : -1;
}

int stand_in_find(struct task *task, const Dmvx__Executable *leaders)
{
	const char *id = leaders->build_id;

	if (!id)
		return -1;
	if (!allowed)
		return leaders->place ? open_same_build(task, leaders->place, id) : -1;
	int fd = open_if_allowed(task, leaders->path, id);

	for (size_t i = 0; fd < 0 && i < WRITTEN_FILES_MAX; i++)
		if (written[i].number)
			fd = open_in_proc(task, "/proc/%d/fd/%d", getpid(), written[i].fd, id);
	/* Whatever is running has been allowed. */
	for (struct process *each = NULL; fd < 0 && (each = process_next(each));)
		if (each->executable)
			fd = open_in_proc(task, "/proc/%d/task/%d/exe", each->pid, each->pid, id);
	for (size_t i = 0; fd < 0 && i < OPENED_MAX; i++)
		fd = open_if_allowed(task, opened[i], id);
	return fd;
}

s64 stand_in_give(struct task *task, const Dmvx__Executable *leaders)
{
	AUTO_CLOSE int found = stand_in_find(task, leaders);
	AUTO_CLOSE int copy = memfd_create("dmvx-code", MFD_CLOEXEC);
	ssize_t sent;

	if (found < 0)
		return -ENOENT;
	for (off_t at = 0; (sent = sendfile(copy, found, &at, GIB)) > 0;)
		;
	/* Opened anew, since the kernel executes nothing that is open for writing. */
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", copy);
	AUTO_CLOSE int readable = sent ? -1 : open(link, O_RDONLY | O_CLOEXEC);

	return readable < 0 ? -errno : task_give_fd(task, readable);
}

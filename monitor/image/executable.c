/* Which file an exec will run, and whether two hosts have the same build of it. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"
#include "monitor/image/elf.h"

/* The kernel's limits. */
#define SCRIPT_DEPTH_MAX 5
#define SCRIPT_LINE_MAX 256

static char *in_hex(struct task *task, const u8 *bytes, size_t size)
{
	char *text = task_keep(task, calloc(2 * size + 1, 1));

	for (size_t i = 0; i < size; i++)
		sprintf(text + 2 * i, "%02x", bytes[i]);
	return text;
}

/* A file that was linked without one is known by its contents. */
char *executable_build_id(struct task *task, int fd)
{
	elf_version(EV_CURRENT);
	Elf *elf = elf_begin(fd, ELF_C_READ, NULL);
	const void *id;
	ssize_t size = elf ? dwelf_elf_gnu_build_id(elf, &id) : 0;
	char *text = size > 0 ? in_hex(task, id, (size_t)size) : NULL;
	u8 digest[DIGEST_SIZE], *bytes;
	struct stat status;

	elf_end(elf);
	if (text)
		return text;
	if (fstat(fd, &status) || !(bytes = file_read_range(task, fd, 0, (u64)status.st_size)))
		return task_keep(task, strdup("unreadable"));
	digest_compute(digest, bytes, (size_t)status.st_size, 0);
	return in_hex(task, digest, sizeof(digest));
}

char *executable_differs(struct task *task, int fd, const Dmvx__Executable *leaders)
{
	if (images.setup.plan->any_builds || !leaders->build_id || !leaders->path)
		return NULL;
	const char *own = executable_build_id(task, fd);

	if (!strcmp(own, leaders->build_id))
		return NULL;
	return task_keep(task,
			 text_format("has another build of %s: build id %s there, %s on the "
				     "leader's host; install the same package on both, or set "
				     "diversity.builds = any",
				     leaders->path, own, leaders->build_id));
}

/* The task looks the path up, since the monitor has another root and another "self". */
static int locate(struct task *task, int directory, const char *path)
{
	if (!path[0])
		return task_take_fd(task, (u64)directory);
	u64 arguments[CALL_ARGS] = { (u64)directory, stage_bytes(task, path, strlen(path) + 1),
				     O_PATH | O_CLOEXEC };
	s64 fd = task_call(task, SYS_openat, arguments);
	struct rlimit limit;

	if (fd == -EMFILE && limit_lift(task, RLIMIT_NOFILE, &limit)) {
		fd = task_call(task, SYS_openat, arguments);
		limit_restore(task, RLIMIT_NOFILE, &limit);
	}
	if (fd < 0)
		return -1;
	int found = task_take_fd(task, (u64)fd);

	TASK_CALL(task, SYS_close, (u64)fd);
	return found;
}

static int open_executable(struct task *task, int directory, const char *path, char **resolved)
{
	AUTO_CLOSE int found = locate(task, directory, path);
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", found);
	char target[PATH_MAX];
	struct stat status;
	ssize_t length = readlink(link, target, sizeof(target));

	if (length < 0 || fstat(found, &status) || !S_ISREG(status.st_mode) ||
	    !(status.st_mode & (S_IXUSR | S_IXGRP | S_IXOTH)))
		return -1;
	*resolved = task_keep(task, strndup(target, (size_t)length));
	return open(link, O_RDONLY | O_CLOEXEC);
}

Dmvx__Executable *executable_describe(struct task *task, const char *link)
{
	Dmvx__Executable *file = task_new_message(task, &dmvx__executable__descriptor);

	file->path = task_link(task, "%s", link);
	file->place = task_keep(task, text_format("/proc/%d/%s", task->tracee.tid, link));
	AUTO_CLOSE int fd = open(file->place, O_RDONLY | O_CLOEXEC | O_NONBLOCK);

	file->build_id = executable_build_id(task, fd);
	return file;
}

/* Leaves it without a path if the exec is bound to fail. */
void executable_resolve(struct task *task, Dmvx__Executable *executable)
{
	const char *path = task_read_path(task, argument(&task->call, 1));
	int directory = (s32)argument(&task->call, 0);

	executable->scripts = task_keep(task, calloc(SCRIPT_DEPTH_MAX, sizeof(char *)));
	for (; path && executable->n_scripts < SCRIPT_DEPTH_MAX; directory = AT_FDCWD) {
		char *resolved = NULL, *line = task_keep(task, calloc(SCRIPT_LINE_MAX + 1, 1)),
		     *rest;
		AUTO_CLOSE int fd = open_executable(task, directory, path, &resolved);

		if (pread(fd, line, SCRIPT_LINE_MAX, 0) < 0)
			return;
		if (!memcmp(line, ELFMAG, SELFMAG)) {
			executable->path = resolved;
			executable->build_id = executable_build_id(task, fd);
			executable->has_foreign = executable->foreign =
				line[EI_CLASS] != ELFCLASS64;
			return;
		}
		executable->scripts[executable->n_scripts++] = resolved;
		line[strcspn(line, "\n")] = '\0';
		path = !strncmp(line, "#!", 2) ? strtok_r(line + 2, " \t", &rest) : NULL;
	}
}

#include "monitor/tasks/files.h"

#include <fcntl.h>
#include <limits.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "base/cleanup.h"

/* Otherwise a leader could guess at this host's secrets, by whether its digests match. */
int file_open_public(const char *path)
{
	AUTO_CLOSE int found = path ? open(path, O_PATH | O_CLOEXEC) : -1;
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", found);
	struct stat status;

	if (fstat(found, &status) || !S_ISREG(status.st_mode) || !(status.st_mode & S_IROTH))
		return -1;
	return open(link, O_RDONLY | O_CLOEXEC);
}

u8 *file_read_range(struct task *task, int fd, u64 offset, u64 size)
{
	u8 *bytes = task_keep(task, malloc(size + 1));

	for (u64 done = 0; done < size;) {
		ssize_t got = pread(fd, bytes + done, size - done, (off_t)(offset + done));

		if (got <= 0)
			return NULL;
		done += (u64)got;
	}
	return bytes;
}

bool file_write_range(int fd, u64 offset, const u8 *bytes, u64 size)
{
	return !size || pwrite(fd, bytes, size, (off_t)offset) == (ssize_t)size;
}

bool is_spare_descriptor(int fd, unsigned quarters)
{
	struct rlimit limit;

	return fd >= 0 && !getrlimit(RLIMIT_NOFILE, &limit) &&
	       (u64)fd < limit.rlim_cur / 4 * quarters;
}

const char *own_descriptor_path(struct task *task, int fd)
{
	AUTO_FREE char *link = text_format("/proc/self/fd/%d", fd);
	char *path = task_keep(task, calloc(1, PATH_MAX));

	return readlink(link, path, PATH_MAX - 1) > 0 ? path : "";
}

char *argument_path(struct task *task, unsigned index)
{
	const char *path = task_read_path(task, argument(&task->call, index));
	int folder = (int)argument(&task->call, index - 1), tid = task->tracee.tid;
	static const char *const own_folders[] = { "/proc/self/fd/", "/proc/thread-self/fd/",
						   "/dev/fd/" };

	for (size_t i = 0; path && i < COUNT_OF(own_folders); i++)
		if (!strncmp(path, own_folders[i], strlen(own_folders[i])))
			return text_format("/proc/%d/fd/%s", tid, path + strlen(own_folders[i]));
	if (!path || path[0] == '/' || folder == AT_FDCWD)
		return path ? text_format("/proc/%d/%s/%s", tid, path[0] == '/' ? "root" : "cwd",
					  path)
			    : NULL;
	return text_format("/proc/%d/fd/%d%s%s", tid, folder, path[0] ? "/" : "", path);
}

/* A task's folder in /proc belongs to its effective user. */
bool file_is_tasks_own(const struct task *task, const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || status->st_mode & (S_IRWXG | S_IRWXO))
		return false;
	AUTO_FREE char *folder = text_format("/proc/%d", task->tracee.tid);
	struct stat owner;

	return !stat(folder, &owner) && owner.st_uid == status->st_uid;
}

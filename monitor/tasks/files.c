#include "monitor/tasks/files.h"

#include <fcntl.h>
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

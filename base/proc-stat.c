#include "base/proc-stat.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The name may hold anything, but nothing after it holds a bracket. */
#define STAT_NAME 2

u64 proc_stat(pid_t pid, enum stat_field field)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	char text[1024] = "";
	const char *at =
		fd >= 0 && read(fd, text, sizeof(text) - 1) > 0 ? strrchr(text, ')') : NULL;

	for (unsigned passed = STAT_NAME; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

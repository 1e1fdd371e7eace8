#include "base/proc-stat.h"

#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"

/* The name may hold anything, but nothing after it holds a bracket. */
#define STAT_NAME 2

#define TEXT_SIZE 1024

/* The file's beginning, or an empty text. */
static char *read_proc(pid_t pid, const char *name, char text[TEXT_SIZE])
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, TEXT_SIZE - 1);

	text[size > 0 ? size : 0] = '\0';
	return text;
}

u64 proc_stat(pid_t pid, enum stat_field field)
{
	char text[TEXT_SIZE];
	const char *at = strrchr(read_proc(pid, "stat", text), ')');

	for (unsigned passed = STAT_NAME; at && passed < field; passed++)
		at = strchr(at + 1, ' ');
	return at ? strtoull(at, NULL, 10) : 0;
}

/* The kernel escapes a newline in the process's name, so that cannot pose as this line. */
pid_t proc_tracer(pid_t pid)
{
	static const char key[] = "\nTracerPid:";
	char text[TEXT_SIZE];
	const char *line = strstr(read_proc(pid, "status", text), key);

	return line ? (pid_t)strtol(line + strlen(key), NULL, 10) : 0;
}

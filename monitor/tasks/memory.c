/* Reads a task's memory as the call in hand must see it, and follows its links in /proc. */

#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>

#include <unistd.h>

#include "monitor/tasks/internal.h"
#include "engine/arguments.h"

/* Only the monitor writes the staged copies, and it must never see them as they were earlier. */
static const u8 *staged_view(const struct task *task, u64 from, size_t size)
{
	const struct process *process = task->process;
	u64 offset = from - tasks.setup.window - WINDOW_FETCH;

	return process->group && offset < FETCH_SIZE && size <= FETCH_SIZE - offset
		       ? process->group->fetch + offset
		       : NULL;
}

bool task_read(const struct task *task, void *to, u64 from, size_t size)
{
	const u8 *staged = task->tracee.dead ? NULL : staged_view(task, from, size);

	if (!staged)
		return tracee_read(&task->tracee, to, from, size);
	memmove(to, staged, size);
	return true;
}

char *task_read_path(struct task *task, u64 from)
{
	struct writer out = { .start = task_keep(task, malloc(PATH_MAX + 1)),
			      .room = PATH_MAX + 1 };

	return argument_string(&task->call, &out, from, PATH_MAX) ? (char *)out.start : NULL;
}

char *task_link(struct task *task, const char *format, ...)
{
	char path[64], target[PATH_MAX];
	int used = snprintf(path, sizeof(path), "/proc/%d/", task->tracee.tid);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + used, sizeof(path) - (size_t)used, format, arguments);
	va_end(arguments);
	ssize_t length = readlink(path, target, sizeof(target));

	return length < 0 ? NULL : task_keep(task, strndup(target, (size_t)length));
}

/* A variant's memory and its folder in /proc. */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "monitor/run.h"
#include "proto/engine/arguments.h"

/* Being refused must not look like a bad address, which would show as a divergence. */
static bool moved(const struct task *task, ssize_t done, size_t size)
{
	if (done < 0 && errno == EPERM)
		run_abort(STATUS_LOST,
			  "cannot reach the memory of process %d any more, as happens when "
			  "it changes user; give dmvx-run CAP_SYS_PTRACE",
			  task->process->pid);
	return done == (ssize_t)size;
}

bool task_read(const struct task *task, void *to, u64 from, size_t size)
{
	struct iovec here = { to, size }, there = { (void *)from, size };

	return !size || (!task->dead &&
			 moved(task, process_vm_readv(task->tid, &here, 1, &there, 1, 0), size));
}

bool task_write(const struct task *task, u64 to, const void *from, size_t size)
{
	struct iovec here = { (void *)from, size }, there = { (void *)to, size };

	return !size || (!task->dead &&
			 moved(task, process_vm_writev(task->tid, &here, 1, &there, 1, 0), size));
}

bool task_write_code(const struct task *task, u64 to, const void *from, size_t size)
{
	for (u64 word_at = to & ~7UL; word_at < to + size; word_at += sizeof(u64)) {
		u64 start = larger(to, word_at), end = smaller(to + size, word_at + sizeof(u64));
		u64 word = 0;

		if (end - start < sizeof(word) && !task_read(task, &word, word_at, sizeof(word)))
			return false;
		memcpy((u8 *)&word + (start - word_at), (const u8 *)from + (start - to),
		       end - start);
		if (ptrace(PTRACE_POKETEXT, task->tid, word_at, word))
			return false;
	}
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
	int used = snprintf(path, sizeof(path), "/proc/%d/", task->tid);
	va_list arguments;

	va_start(arguments, format);
	vsnprintf(path + used, sizeof(path) - (size_t)used, format, arguments);
	va_end(arguments);
	ssize_t length = readlink(path, target, sizeof(target));

	return length < 0 ? NULL : task_keep(task, strndup(target, (size_t)length));
}

FILE *task_open_proc(const struct task *task, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", task->process->pid, task->tid, name);
	return fopen(path, "re");
}

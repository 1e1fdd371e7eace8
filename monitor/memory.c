/*
 * A variant's memory and its folder in /proc.
 *
 * While a task's call is carried, every read goes through its fetch cache. That is emptied when
 * others have had the right to write: the kernel, once the task has run a call, and other threads,
 * once it has passed the turn.
 */
#include <errno.h>
#include <limits.h>
#include <stdarg.h>
#include <stdlib.h>
#include <sys/uio.h>
#include <unistd.h>

#include "monitor/run.h"
#include "engine/arguments.h"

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

/* To those who read a task, its cache is no part of it. */
static struct fetch_cache *cache_of(const struct task *task)
{
	return (struct fetch_cache *)&task->fetched_ranges;
}

static bool read_variant(const void *variant, void *to, u64 from, size_t size)
{
	const struct task *task = variant;
	struct iovec here = { to, size }, there = { (void *)from, size };

	return moved(task, process_vm_readv(task->tid, &here, 1, &there, 1, 0), size);
}

/* Only the monitor writes the staged copies, and it must never see them as they were earlier. */
static const u8 *staged_view(const struct task *task, u64 from, size_t size)
{
	const struct process *process = task->process;
	u64 offset = from - run.window - WINDOW_FETCH;

	return process->group && offset < FETCH_SIZE && size <= FETCH_SIZE - offset
		       ? process->group->fetch + offset
		       : NULL;
}

bool task_read(const struct task *task, void *to, u64 from, size_t size)
{
	const u8 *staged = staged_view(task, from, size);

	if (!size || task->dead)
		return !size;
	if (staged) {
		memmove(to, staged, size);
		return true;
	}
	/* Any other read is no part of the task's call. */
	if (task->stopped && task->fiber == fiber_current())
		return fetch_read(cache_of(task), to, from, size, read_variant, task);
	return read_variant(task, to, from, size);
}

/* A write that failed may have changed any part of its range. */
static bool wrote(const struct task *task, u64 to, const void *from, size_t size, bool whole)
{
	if (whole)
		fetch_overwrite(cache_of(task), to, from, size);
	else
		fetch_forget(cache_of(task));
	return whole;
}

bool task_write(const struct task *task, u64 to, const void *from, size_t size)
{
	struct iovec here = { (void *)from, size }, there = { (void *)to, size };

	if (!size || task->dead)
		return !size;
	return wrote(task, to, from, size,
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
		if (!wrote(task, word_at, &word, sizeof(word),
			   !ptrace(PTRACE_POKETEXT, task->tid, word_at, word)))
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

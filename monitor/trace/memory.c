/*
 * A tracee's memory and its folder in /proc.
 *
 * While its call is carried, every read goes through its fetch cache. That is emptied when others
 * have had the right to write: the kernel, once the thread has run a call, and other threads, once
 * it has passed the turn.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "monitor/trace/internal.h"

/* Being refused must not look like a bad address, which would show as a divergence. */
static bool moved(const struct tracee *tracee, ssize_t done, size_t size)
{
	if (done < 0 && errno == EPERM)
		tracing.unreachable(tracee);
	return done == (ssize_t)size;
}

/* Casts away const: reading a tracee's memory fills its cache. */
static struct fetch_cache *cache_of(const struct tracee *tracee)
{
	return (struct fetch_cache *)&tracee->fetched;
}

static bool read_variant(const void *variant, void *to, u64 from, size_t size)
{
	const struct tracee *tracee = variant;
	struct iovec here = { to, size }, there = { (void *)from, size };

	return moved(tracee, process_vm_readv(tracee->tid, &here, 1, &there, 1, 0), size);
}

bool tracee_read(const struct tracee *tracee, void *to, u64 from, size_t size)
{

	if (!size || tracee->dead)
		return !size;

	/* Only its own fiber carries its call. Anybody else must see the memory as it is now. */
	if (tracee->stopped && tracee->fiber == fiber_current())
		return fetch_read(cache_of(tracee), to, from, size, read_variant, tracee);
	return read_variant(tracee, to, from, size);
}

/* A write that failed may have changed any part of its range. */
static bool wrote(const struct tracee *tracee, u64 to, const void *from, size_t size, bool whole)
{
	if (whole)
		fetch_overwrite(cache_of(tracee), to, from, size);
	else
		fetch_forget(cache_of(tracee));
	return whole;
}

bool tracee_write(const struct tracee *tracee, u64 to, const void *from, size_t size)
{
	struct iovec here = { (void *)from, size }, there = { (void *)to, size };

	if (!size || tracee->dead)
		return !size;
	return wrote(tracee, to, from, size,
		     moved(tracee, process_vm_writev(tracee->tid, &here, 1, &there, 1, 0), size));
}

/* Quicker than ptrace for more than a few words, but a kernel may be set to refuse it. */
static bool write_through_proc(const struct tracee *tracee, u64 to, const void *from, size_t size)
{
	AUTO_FREE char *path = text_format("/proc/%d/mem", tracee->tid);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CLOEXEC);

	return wrote(tracee, to, from, size, pwrite(fd, from, size, (off_t)to) == (ssize_t)size);
}

bool tracee_write_code(const struct tracee *tracee, u64 to, const void *from, size_t size)
{
	if (size > 8 * sizeof(u64) && !tracee->dead && write_through_proc(tracee, to, from, size))
		return true;
	for (u64 word_at = to & ~7UL; word_at < to + size; word_at += sizeof(u64)) {
		u64 start = larger(to, word_at), end = smaller(to + size, word_at + sizeof(u64));
		u64 word = 0;

		if (end - start < sizeof(word) &&
		    !tracee_read(tracee, &word, word_at, sizeof(word)))
			return false;
		memcpy((u8 *)&word + (start - word_at), (const u8 *)from + (start - to),
		       end - start);
		if (!wrote(tracee, word_at, &word, sizeof(word),
			   !ptrace(PTRACE_POKETEXT, tracee->tid, word_at, word)))
			return false;
	}
	return true;
}

FILE *tracee_open_proc(const struct tracee *tracee, const char *name)
{
	char path[64];

	snprintf(path, sizeof(path), "/proc/%d/task/%d/%s", tracee->pid, tracee->tid, name);
	return fopen(path, "re");
}

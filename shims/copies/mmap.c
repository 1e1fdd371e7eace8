/*
 * With files.mappings = copied, every variant preloads this. It turns a small, read-only mapping of
 * a file into private memory and a read. Neither needs lockstep, where mapping a file does.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "shims/shim.h"

/* ipmon carries a read of this size by itself. */
#define COPIED_MAX (256 * KIB)

static void *map(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	return (void *)syscall(SYS_mmap, address, size, protection, flags, fd, offset);
}

/* A program that can write the file may expect to see its own changes. */
static bool is_only_read(int fd)
{
	struct stat status;

	return (fcntl(fd, F_GETFL) & (O_ACCMODE | O_DIRECT | O_PATH)) == O_RDONLY &&
	       !fstat(fd, &status) && S_ISREG(status.st_mode);
}

/* If the file ends too soon, a mapping would show it grow. That is left to a real one. */
static void *copy(size_t size, int fd, off_t offset)
{
	size_t rounded = ROUND_UP(size, (size_t)getpagesize());
	void *memory = map(NULL, size, PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_POPULATE, -1, 0);

	if (memory == MAP_FAILED)
		return memory;
	if (syscall(SYS_pread64, fd, memory, rounded, offset) >= (long)size &&
	    !mprotect(memory, size, PROT_READ))
		return memory;
	munmap(memory, size);
	return MAP_FAILED;
}

EXPORTED void *mmap(void *address, size_t size, int protection, int flags, int fd, off_t offset)
{
	int type = flags & ~MAP_POPULATE, before = errno;
	bool is_plain = !address && protection == PROT_READ &&
			(type == MAP_SHARED || type == MAP_PRIVATE) && size && size <= COPIED_MAX &&
			!(offset % getpagesize());
	void *memory = is_plain && is_only_read(fd) ? copy(size, fd, offset) : MAP_FAILED;

	errno = before;
	return memory != MAP_FAILED ? memory : map(address, size, protection, flags, fd, offset);
}

EXPORTED __typeof__(mmap) mmap64 __attribute__((alias("mmap")));

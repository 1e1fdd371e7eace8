/*
 * The program in the stored recordings, so its calls must never change. It uses nothing of libc but
 * syscall(), and no call of its fails: then it makes the same ones however it is built.
 *
 * It reads a local file and a mapped one, hears from a child, and at last prints an address.
 */
#include <fcntl.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <time.h>
#include <unistd.h>

#define DATA "/run/test/data"
#define SIZE 1000L

static char bytes[SIZE];

static void print(const void *text, long size)
{
	syscall(SYS_write, STDOUT_FILENO, text, size);
}

static void read_files(void)
{
	long fd = syscall(SYS_openat, AT_FDCWD, DATA "/read", O_RDONLY, 0);

	for (int i = 0; i < 2; i++)
		print(bytes, syscall(SYS_pread64, fd, bytes, SIZE, 0L));
	fd = syscall(SYS_openat, AT_FDCWD, DATA "/mapped", O_RDONLY, 0);
	print((void *)syscall(SYS_mmap, 0L, SIZE, PROT_READ, MAP_PRIVATE, fd, 0L), SIZE);
}

static void hear_child(void)
{
	struct timespec now;
	int ends[2], status;

	syscall(SYS_pipe2, ends, 0);
	if (!syscall(SYS_clone, (long)SIGCHLD, 0L, 0L, 0L, 0L)) {
		syscall(SYS_clock_gettime, CLOCK_MONOTONIC, &now);
		syscall(SYS_write, ends[1], &now, sizeof(now));
		syscall(SYS_exit_group, 7);
	}
	print(bytes, syscall(SYS_read, ends[0], bytes, SIZE));
	syscall(SYS_wait4, -1, &status, 0, 0L);
	print(&status, sizeof(status));
}

void _start(void)
{
	void *address = &address;

	read_files();
	hear_child();
	print(&address, sizeof(address));
	syscall(SYS_exit_group, 0);
}

/*
 * usage: addresses data|offsets|code COUNT
 *
 * Prints one line of numbers, and then has a child execute this program again, COUNT times in all.
 */
#include <err.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

static void *own_frame(void *unused)
{
	(void)unused;
	return __builtin_frame_address(0);
}

static void *thread_frame(void)
{
	pthread_t thread;
	void *frame;

	if (pthread_create(&thread, NULL, own_frame, NULL) || pthread_join(thread, &frame))
		errx(1, "cannot run a thread");
	return frame;
}

static void *map(int flags, int fd)
{
	void *start = mmap(NULL, 1, PROT_READ, flags, fd, 0);

	if (start == MAP_FAILED)
		err(1, "mmap");
	return start;
}

/* As offsets, each is its low half and its distance from the first. */
static void print_data(char *argument, int as_offsets)
{
	char *const places[] = { __builtin_frame_address(0),
				 argument,
				 sbrk(0),
				 map(MAP_PRIVATE | MAP_ANONYMOUS, -1),
				 map(MAP_PRIVATE, open("/etc/passwd", O_RDONLY | O_CLOEXEC)),
				 thread_frame() };

	for (size_t i = 0; i < COUNT_OF(places); i++) {
		unsigned long address = (unsigned long)places[i];

		if (as_offsets)
			printf("%x %lx ", (unsigned)address, address - (unsigned long)places[0]);
		else
			printf("%lx ", address);
	}
}

int main(int argc, char **argv)
{
	char rest[24];
	int status;

	if (argc != 3)
		errx(2, "usage: addresses data|offsets|code COUNT");
	long count = strtol(argv[2], NULL, 10);

	if (!strcmp(argv[1], "code"))
		printf("%lx %lx", getauxval(AT_ENTRY), getauxval(AT_BASE));
	else
		print_data(argv[0], !strcmp(argv[1], "offsets"));
	puts("");
	fflush(stdout);
	if (count <= 1)
		return 0;
	snprintf(rest, sizeof(rest), "%ld", count - 1);
	if (!fork())
		_exit(execl(argv[0], argv[0], argv[1], rest, NULL));
	return wait(&status) < 0 || status;
}

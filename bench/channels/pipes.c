/* usage: bench-pipes pipe|named ping|stream|crowd|own COUNT. Prints microseconds for each write. */
#include <err.h>
#include <fcntl.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#define CROWD 4
#define SMALL 64

static char bytes[16384];

static void make(int ends[2], bool named)
{
	if (!named) {
		if (pipe(ends))
			err(1, "pipe");
		return;
	}
	if (mkfifo("fifo", 0600) || (ends[0] = open("fifo", O_RDWR)) < 0 ||
	    (ends[1] = open("fifo", O_WRONLY)) < 0 || unlink("fifo"))
		err(1, "fifo");
}

static void give(int fd, size_t size)
{
	if (write(fd, bytes, size) != (ssize_t)size)
		err(1, "write");
}

static void take(int fd, size_t size)
{
	for (ssize_t got; size; size -= (size_t)got)
		if ((got = read(fd, bytes, size)) <= 0)
			err(1, "read");
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec * 1e6 + (double)time.tv_nsec / 1e3;
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: bench-pipes pipe|named ping|stream|crowd|own COUNT");
	bool named = !strcmp(argv[1], "named"), pings = !strcmp(argv[2], "ping");
	int writers = strcmp(argv[2], "crowd") != 0 ? 1 : CROWD, there[2], back[2];
	size_t size = strcmp(argv[2], "stream") != 0 ? SMALL : sizeof(bytes);
	long each = strtol(argv[3], NULL, 10) / writers;

	if (!strcmp(argv[2], "own"))
		snprintf(bytes, SMALL, "%p", (void *)bytes);
	make(there, named);
	make(back, named);
	double start = now();

	for (int i = 0; i < writers; i++) {
		if (fork())
			continue;
		for (long done = 0; done < each; done++) {
			give(there[1], size);
			take(back[0], pings ? size : 0);
		}
		_exit(0);
	}
	for (long done = 0; done < each * writers; done++) {
		take(there[0], size);
		if (pings)
			give(back[1], size);
	}
	/* This waits for the followers too. */
	while (wait(NULL) > 0)
		;
	printf("%.2f\n", (now() - start) / (double)(each * writers));
	return 0;
}

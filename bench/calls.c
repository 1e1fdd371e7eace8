/*
 * bench-calls getcwd|read|sched_yield SECONDS FILE: repeats one call, and prints how many it made
 * and in how many seconds. It waits for its input before and after, so that CPU time can be read.
 */
#include <err.h>
#include <fcntl.h>
#include <limits.h>
#include <sched.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

/* Calls between two looks at the clock. The file must hold as many blocks. */
#define BATCH 1024
#define BLOCK 512

typedef bool call_function(void);

static int file;
static char buffer[PATH_MAX];

static bool call_getcwd(void)
{
	return getcwd(buffer, sizeof(buffer));
}

static bool call_read(void)
{
	return read(file, buffer, BLOCK) == BLOCK;
}

static bool call_sched_yield(void)
{
	return sched_yield() == 0;
}

static call_function *find_call(const char *name)
{
	if (strcmp(name, "getcwd") == 0)
		return call_getcwd;
	if (strcmp(name, "read") == 0)
		return call_read;
	if (strcmp(name, "sched_yield") == 0)
		return call_sched_yield;
	errx(2, "unknown call %s", name);
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static void repeat(call_function *call, double seconds)
{
	double start = now(), elapsed;
	unsigned long count = 0;

	do {
		if (lseek(file, 0, SEEK_SET) < 0)
			err(1, "cannot rewind");
		for (int i = 0; i < BATCH; i++)
			if (!call())
				errx(1, "a call failed");
		count += BATCH;
		elapsed = now() - start;
	} while (elapsed < seconds);
	printf("%lu %f\n", count, elapsed);
}

int main(int argc, char **argv)
{
	if (argc != 4)
		errx(2, "usage: bench-calls getcwd|read|sched_yield SECONDS FILE");
	file = open(argv[3], O_RDONLY);
	if (file < 0)
		err(1, "%s", argv[3]);
	setvbuf(stdout, NULL, _IOLBF, 0);
	puts("ready");
	while (getchar() != EOF)
		repeat(find_call(argv[1]), strtod(argv[2], NULL));
	return 0;
}

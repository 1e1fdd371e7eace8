/*
 * Prints the time over and over, as a busy server would make calls, and at some point one of its
 * addresses. The times after that line show how long it was left running.
 */
#include <stdio.h>
#include <time.h>
#include <unistd.h>

#define STEP_US 50
#define STEPS_BEFORE 500
#define STEPS_AFTER 100000

static void print_time(const void *leaked)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	printf("%ld.%09ld %p\n", now.tv_sec, now.tv_nsec, leaked);
	fflush(stdout);
	usleep(STEP_US);
}

int main(void)
{
	/* So that runs leak at different moments between two batches of records. */
	int before = STEPS_BEFORE + getpid() % 64;

	for (int step = 0; step < before + STEPS_AFTER; step++)
		print_time(step == before ? (void *)main : NULL);
	return 0;
}

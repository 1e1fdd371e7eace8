/* Usage: bench-turns compute|count|handover. Each keeps the turn while another thread wants it. */
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#define HASHES 3000000000
#define HANDOVERS 20000

static volatile unsigned baton;

static void *tick(void *unused)
{
	for (;; baton++)
		usleep(1000);
	return unused;
}

/* Computes for some seconds beside a thread that wakes every millisecond. */
static uint64_t compute(void)
{
	uint64_t state = 1;

	for (uint64_t i = 0; i < HASHES; i++)
		state = (state ^ state >> 29) * 0xbf58476d1ce4e5b9 + 1;
	return state;
}

/* Counts until that thread has woken once. */
static uint64_t count(void)
{
	uint64_t counted = 0;

	while (!baton)
		counted++;
	return counted;
}

static void *relay(void *first)
{
	for (unsigned mine = first ? 0 : 1; mine < HANDOVERS; mine += 2, baton++)
		while (baton != mine)
			;
	return NULL;
}

int main(int argc, char **argv)
{
	pthread_t thread;

	if (argc != 2 ||
	    pthread_create(&thread, NULL, strcmp(argv[1], "handover") ? tick : relay, NULL))
		return 2;
	if (!strcmp(argv[1], "handover")) {
		relay(&thread);
		return pthread_join(thread, NULL);
	}
	printf("%lu\n", strcmp(argv[1], "count") ? compute() : count());
	return 0;
}

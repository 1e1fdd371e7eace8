/*
 * jemalloc reads the clock to age its free pages, after a random number of allocations. It seeds
 * that number with an address, so the variants would make the call at different places. It is
 * given a clock that makes no call, and that advances with each reading. Returning pages to the
 * kernel is private, so it does not matter that the variants then do so at different moments.
 */
#include "shims/jemalloc.h"

#include <string.h>
#include <sys/time.h>
#include <time.h>

#include "base/types.h"

/* By default a free page is returned within ten seconds, which is then 100 readings. */
#define READINGS_PER_SECOND 10

/* Later than any uptime, since jemalloc has read the real clock before, and ignores a step back. */
#define EPOCH_SECONDS 1000000000L

static u64 readings;
static bool has_own_threads;

static int read_clock(clockid_t clock, struct timespec *now)
{
	if (clock == CLOCK_REALTIME)
		return clock_gettime(clock, now);
	if (__atomic_load_n(&has_own_threads, __ATOMIC_RELAXED)) {
		int result = clock_gettime(clock, now);

		now->tv_sec += 2 * EPOCH_SECONDS;
		return result;
	}
	u64 count = __atomic_add_fetch(&readings, 1, __ATOMIC_RELAXED);

	now->tv_sec = EPOCH_SECONDS + (time_t)(count / READINGS_PER_SECOND);
	now->tv_nsec = (long)(count % READINGS_PER_SECOND) * (1000000000 / READINGS_PER_SECOND);
	return 0;
}

/*
 * Only its optional background threads ask for the time of day, to sleep until it. They return an
 * idle program's pages, which takes the real clock, and so needs layout = same-data.
 */
static int read_time_of_day(struct timeval *now, void *zone)
{
	__atomic_store_n(&has_own_threads, true, __ATOMIC_RELAXED);
	return gettimeofday(now, zone);
}

/* By its file's name: in a library that only contains jemalloc, other code reads the clock too. */
void *jemalloc_shim(const char *object, const char *name)
{
	void *shim = !strcmp(name, "clock_gettime")  ? (void *)read_clock
		     : !strcmp(name, "gettimeofday") ? (void *)read_time_of_day
						     : NULL;

	return shim && !strncmp(basename(object), "libjemalloc.so", strlen("libjemalloc.so"))
		       ? shim
		       : NULL;
}

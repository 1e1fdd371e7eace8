/* A worker that runs at once with others, and is being stopped for a signal. */
#include <time.h>

#include "tests/programs/check.h"

#define TRIAL_COUNT 100000000

static volatile long *counter;

static void count_to(long end)
{
	for (volatile long i = 0; i < end; i++)
		;
}

/* The search for a landmark begins after about 350 ms, so these touches come during it. */
static void compute_then_touch(void)
{
	static const long milliseconds[] = { 380, 460, 560 };
	clock_t start = clock();

	count_to(TRIAL_COUNT);
	long each_millisecond = TRIAL_COUNT * (CLOCKS_PER_SEC / 1000) / (clock() - start);

	handle(SIGALRM, count_signal, 0);
	for (size_t round = 0; round < LENGTH(milliseconds); round++) {
		alarm_once(2000);
		count_to(milliseconds[round] * each_millisecond);
		long seen = ++*counter;

		CONSUME(seen);
		while ((size_t)signals_counted <= round)
			nap(1);
	}
}

CASE(touch_during_search)
{
	counter = map(PAGE, MAP_SHARED | MAP_ANONYMOUS, -1);
	expect_exit(start_child(compute_then_touch), 0);
	CHECK(*counter == 3);
}

/*
 * bench-fetch CALL COUNT: the processor time, in nanoseconds for each call, that the leader's
 * monitor spends reading a lockstep call's arguments. First as it does, through the cache and with
 * staging, and then with neither.
 */
#include <err.h>
#include <time.h>

#include "bench/monitor/calls.h"
#include "tests/unit/monitor/parked.h"

static double now(void)
{
	struct timespec spent;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &spent);
	return (double)spent.tv_sec * 1e9 + (double)spent.tv_nsec;
}

static double time_reads(struct task *task, const struct timed_call *call, long count, bool guarded)
{
	double start = now();

	use_cache(task, guarded);
	for (long i = 0; i < count; i++) {
		trap(task, call->number, call->registers);
		if (guarded && stage_arguments(task))
			task_encode_call(task);
		if (data_is_compared(&task->call))
			data_offered(&task->call);
	}
	return (now() - start) / (double)count;
}

int main(int argc, char **argv)
{
	struct timed_call call = timed_call(argc == 3 ? argv[1] : "", 0);
	long count = call.name ? strtol(argv[2], NULL, 10) : 0;

	if (count < 1)
		errx(2, "usage: path|write|writev COUNT");
	struct task *task = park_self();
	double guarded = time_reads(task, &call, count, true);

	printf("%.0f %.0f\n", guarded, time_reads(task, &call, count, false));
	return 0;
}

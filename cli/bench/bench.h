/* dmvx bench: what its command line asks for, and one measured run. For cli/bench/. */
#pragma once

#include "base/error.h"
#include "cli/run/run.h"

struct bench {
	const char *load;
	const char *rate; /* The text before the load's own figure; without it the load is timed. */
	unsigned rounds;
	char **protected; /* dmvx-run, its options and the program. */
	char **native;	  /* The program. */
};

/* Starts the program, loads it and stops it. The figure is higher for faster. */
bool bench_trial(const struct bench *bench, char *const command[], double *figure,
		 struct error *error);

/* Prints why protected runs were slow, from the counters in the launch's "stats_file". */
void bench_advise(const struct launch *launch);

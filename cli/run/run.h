/* The steps of dmvx-run. None leaves a trace in the process, which is to become the program. */
#pragma once

#include "monitor/monitor.h"

/* What dmvx-run sees to itself, and the monitor need not know. */
struct run_extras {
	const char *metrics; /* The address, or NULL. */
	bool unused_key;     /* --key was given, and no --follower. */
	u64 record_limit;
};

/* Fills in all but the launch's "program". Exits for --help and --version. */
bool run_parse(int argc, char **argv, struct launch *launch, struct run_extras *extras,
	       struct policy *policy, struct error *error);

/* Says what is allowed, but probably not meant. */
void run_warn(const struct run_extras *extras);

unsigned run_remote_followers(const struct launch *launch);

/* The parts of dmvxd. */
#pragma once

#include "base/error.h"
#include "proto/plan.h"

#define DAEMON_KEYS_MAX 64
#define DAEMON_RUNS_DEFAULT 256
#define DAEMON_RUNS_MAX 65536

/* Strings are NULL where an option was not given. */
struct daemon_options {
	const char *listen;
	const char *key_files[DAEMON_KEYS_MAX];
	unsigned key_count;
	struct trees allowed;
	const char *user;
	const char *log_file;
	const char *metrics;
	unsigned max_runs;
};

/* Fills in zeroed options. It answers --help and --version itself, and exits. */
bool daemon_parse(int argc, char **argv, struct daemon_options *options, struct error *error);

/* Serves leaders until SIGTERM or SIGINT. False if it cannot start. */
bool daemon_serve(const struct daemon_options *options, struct error *error);

/* The monitor's two ways in, for keeper/ and cli/. */
#pragma once

#include "connector/connector.h"
#include "policy/policy.h"

/* One start of the program, in a run that has a keeper. */
struct generation {
	const char *run;  /* The id, which all of them share. */
	unsigned number;  /* From 1. */
	int channel;	  /* For letters to the keeper. */
	unsigned skipped; /* A bit for each of the launch's followers that is known to be down. */
};

/* What dmvx-run was asked to do. Strings are NULL where an option was not given. */
struct launch {
	const char *program; /* As exec takes it: already looked up in PATH. */
	char *const *arguments;
	const char *name;
	const char *followers[FOLLOWERS_MAX]; /* HOST[:PORT] or "local"; at least one. */
	unsigned follower_count;
	const char *key_file;
	enum transport transport;
	Dmvx__Arbiter arbiter;
	u32 wait_follower_ms;
	const char *follower_exec;
	const char *policy_name;
	const struct policy *policy;
	const char *log_file;
	const char *on_event;
	const char *cores_directory;
	const char *stats_file;
	const char *observe_file;
	const struct generation *generation; /* NULL without a keeper. */
	const char *record_file;
	const struct recorder *recorder; /* See monitor/run/onlookers.h. */
};

/* Starts the monitor beside this process, which then becomes the program. */
_Noreturn void monitor_lead(const struct launch *launch);

/*
 * Becomes the monitor of one follower, for the leader at the end of the link. It closes every other
 * descriptor. With a NULL list any program is allowed; with a NULL file nothing is logged.
 */
_Noreturn void monitor_follow(struct link *link, const struct trees *allowed, const char *log_file);

/*
 * How a recorder and a replay attach themselves to a monitor. They lie outside it, and a run that
 * asks for neither calls none of their code.
 */
#pragma once

#include <jansson.h>

#include "connector/connector.h"
#include "monitor/trace/trace.h"
#include "proto/recording.pb-c.h"

struct failure;
struct log;
struct task;

struct recorder_setup {
	struct ev_loop *loop;
	struct log *log;
	const u8 *seed;	     /* The leader's own. */
	unsigned generation; /* From 1, in a run that restarts its program. */
	u32 timeout_ms;
};

struct recorder {
	/* In the leader's monitor, just before it forks its connector. */
	bool (*start)(const struct recorder_setup *setup, struct error *error);
	/* Each message to or from a follower. */
	void (*message)(unsigned peer, const Dmvx__Control *message);
	/* An event that is about to be logged. The report has what its fields lack. */
	void (*reported)(const json_t *fields, const Dmvx__Report *report);
	/* Once the connector has ended. */
	void (*end)(int wait_status);
};

/* Makes a follower's monitor stand in for a variant of a recorded run. */
struct replayer {
	u32 variant;	/* 0 gives it the leader's layout. */
	const u8 *seed; /* That variant's own. */
	/* Once the program is about to start. */
	void (*start)(struct ev_loop *loop);
	/* When it has told its leader of a divergence. May be NULL. */
	void (*diverged)(const struct failure *failure);
	/*
	 * For a debugger, or else NULL. It runs the program's own code, in place of
	 * tracee_continue(). No site is then patched, so ipmon never runs.
	 */
	enum stop (*resume)(struct task *task, int signal);
};

/* As monitor_follow(), with any program allowed and no log. */
_Noreturn void monitor_replay(struct link *link, const struct replayer *replayer);

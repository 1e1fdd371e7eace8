/*
 * How a monitor and its connector each tell that the other has stopped running. A part has a pulse
 * if its loop turns or it uses the processor, so a long job is no freeze. Only the ticks that the
 * watcher itself sees are counted, so neither is a pause of the whole host. For connector/.
 */
#pragma once

#include <ev.h>
#include <sys/types.h>

#include "base/types.h"

/* Ticks in a timeout, and those without a pulse after which the other part is frozen. */
#define PULSE_TICKS 16
#define PULSE_FROZEN 14

struct pulse {
	ev_timer timer;
	pid_t other; /* With 0, only its beats count. */
	u64 *own_beats;
	const u64 *other_beats;
	/* Called at each tick that finds no pulse, with how many in a row have found none. */
	void (*missed)(struct pulse *pulse, unsigned ticks);
	u64 last;
	unsigned still;
};

/* For a pulse whose "other", beats and "missed" are set. */
void pulse_start(struct pulse *pulse, struct ev_loop *loop, u32 timeout_ms);

/* Whether the other part has run since the last look. */
bool pulse_felt(struct pulse *pulse);

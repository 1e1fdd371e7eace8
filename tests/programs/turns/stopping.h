/* Runs a loop until another thread sets a flag, and has its result compared. */
#pragma once

#include "tests/programs/turns/landmarks.h"

static volatile bool stop;

static inline void *stop_later(void *unused)
{
	nap(5);
	stop = true;
	return unused;
}

static inline void until_stopped(uint64_t (*loop)(void))
{
	pthread_t thread = start_thread(stop_later, NULL);
	uint64_t result = loop();

	CONSUME(result);
	join_thread(thread);
}

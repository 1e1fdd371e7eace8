/* The clock, and waiting for the steps that set a link up before any loop runs. For connector/. */
#pragma once

#include <limits.h>
#include <poll.h>
#include <time.h>

#include "base/types.h"

static inline u64 now_us(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (u64)now.tv_sec * 1000000 + (u64)now.tv_nsec / 1000;
}

static inline u64 now_ms(void)
{
	return now_us() / 1000;
}

static inline int ms_until(u64 deadline)
{
	u64 now = now_ms();

	return now < deadline ? (int)smaller(deadline - now, INT_MAX) : 0;
}

/* Whether any of them became ready in time. */
static inline bool poll_until(struct pollfd *watched, nfds_t count, u64 deadline)
{
	for (int left; (left = ms_until(deadline));)
		if (poll(watched, count, left) > 0)
			return true;
	return false;
}

/* For cases that run with monitor.output = held. */
#pragma once

#include "tests/programs/network.h"

#define HELD .options = "--policy paranoid"

static inline struct channel connect_on_loopback(void)
{
	struct endpoint server = listen_on_loopback();
	struct channel connection = make_connection(&server);

	OK(close(server.fd));
	return connection;
}

/* They compute for a good while, so what the leader writes next stays in the queue that long. */
static inline void delay_followers(void)
{
	for (volatile long i = 0; !is_leader() && i < 100000000; i++)
		;
}

/* Receives just that much of make_pattern()'s bytes, and then the end. */
static inline void expect_pattern(int fd, size_t size)
{
	char *received = map(size + 1, MAP_PRIVATE, -1);

	CHECK(recv(fd, received, size + 1, MSG_WAITALL) == (ssize_t)size);
	CHECK(!memcmp(received, make_pattern(size), size));
}

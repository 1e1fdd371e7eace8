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

/* Receives just that much of make_pattern()'s bytes, and then the end. */
static inline void expect_pattern(int fd, size_t size)
{
	char *received = map(size + 1, MAP_PRIVATE, -1);

	CHECK(recv(fd, received, size + 1, MSG_WAITALL) == (ssize_t)size);
	CHECK(!memcmp(received, make_pattern(size), size));
}

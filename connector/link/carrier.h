/* What lies under a link: it moves bytes in order, never blocks, and knows nothing of TLS. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

struct carrier {
	const struct carrier_kind *kind;
	int fd; /* Polled for when to receive or send again. */
};

struct carrier_kind {
	const char *transport;
	/* As send() and recv(), with EAGAIN. */
	ssize_t (*send)(struct carrier *carrier, const void *bytes, size_t size);
	ssize_t (*receive)(struct carrier *carrier, void *bytes, size_t size);
	/* Tells the peer that nothing more will be sent. */
	void (*finish)(struct carrier *carrier);
	/* Frees this process's copy. */
	void (*release)(struct carrier *carrier);
	/*
	 * For a carrier whose descriptor is no socket, and only ever becomes readable. It is asked
	 * before each wait, and false means that it is to be tried again at once.
	 */
	bool (*may_sleep)(struct carrier *carrier, bool reading, bool writing);
};

/* These take over a connected, non-blocking socket. */
struct carrier *carrier_tcp(int fd);
struct carrier *carrier_local(int fd);

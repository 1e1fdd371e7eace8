/* A tap sees each of the leader's streams as the connector takes it in. For monitor/ and above. */
#pragma once

#include "connector/link/frame.h"

/* The variant can still write both rings, but does not reuse this part until the tap returns. */
struct tapped {
	u32 stream;
	const u8 *ring, *kept; /* Each is mapped once, so an access may have to wrap. */
	struct positions from, to;
	u64 *mark; /* The tap's own word for this stream. It starts as 0. */
};

/* Before connector_start(). The tap is called in the connector's process, inside its sandbox. */
void connector_tap(void (*function)(const struct tapped *tapped));

/* The messages of the RDMA carrier. For connector/. */
#pragma once

#include "connector/link/carrier.h"
#include "connector/link/endpoint.h"

/*
 * A message with bytes in it takes a credit, which comes back once they have been read. Three slots
 * are left for messages without: one for the last, and two for credits, since those return half of
 * the window or more. So neither direction ever waits for the other.
 */
#define WINDOW (MESSAGE_SLOTS - 3)

/* The stream's next bytes follow it. */
struct message_header {
	u8 credits;
	u8 last;
};

/* Takes over an endpoint that is connected. */
struct carrier *carrier_rdma(struct endpoint *endpoint);

/* What the connector's process and the monitor's handle on it both use. */
#pragma once

#include <ev.h>

#include "connector/link/link.h"
#include "connector/pump/reads.h"
#include "proto/control.pb-c.h"

#define FOLLOWERS_MAX 7
#define CONTROL_SIZE_MAX (8 * MIB)

struct connector_counters {
	u64 bytes_sent, bytes_received;
	u64 batches;
	u64 lag_bytes_max; /* The most that a stream was ever ahead of a follower. */
	u64 connector_beats, monitor_beats;
	unsigned doubted; /* A bit for each peer whose link is broken, or nearly timed out. */
};

/* The followers have passed the record of a write that is held. */
struct confirmation {
	u64 position; /* The stream's tail. */
	u64 peers;    /* A bit for each that holds the stream back. */
	u64 vouchers[FOLLOWERS_MAX];
};

/* The bodies of a FRAME_GRANT and of a FRAME_RECALL. */
struct grant {
	u64 position;
	u32 stream, zero;
};

struct recall {
	struct local_read read;
	u32 stream, zero;
};

struct failure_message {
	Dmvx__Control message;
	Dmvx__Failure body;
};

/* What tells a peer why this side cannot go on. It lies in the space given. */
static inline const Dmvx__Control *failure_message(struct failure_message *space,
						   const char *reason)
{
	*space = (struct failure_message){ DMVX__CONTROL__INIT, DMVX__FAILURE__INIT };
	space->body.reason = (char *)reason;
	space->message.body_case = DMVX__CONTROL__BODY_FAILURE;
	space->message.failure = &space->body;
	return &space->message;
}

/* The connector's process. For connector/. */
#pragma once

#include <sys/types.h>

#include "connector/pump/channel.h"
#include "connector/pump/ledger.h"
#include "connector/pump/shared.h"

struct pump_setup {
	bool follower;
	struct link *const *links;
	unsigned count;
	u32 timeout_ms;
	struct connector_counters *counters;
	int channel;
	struct ledger *ledger;
};

/* Forks it. Returns as fork() does in the parent. */
pid_t pump_start(const struct pump_setup *setup);

/* What all of its modules share. */
extern struct pump {
	struct ev_loop *loop;
	const struct pump_role *role;
	bool follower;
	struct channel channel;
	struct connector_counters *counters;
	struct ledger *ledger;
	u32 timeout_ms;
	u32 rejoin_ms; /* How much longer a peer is waited for, while the leader goes on alone. */
	bool ending;   /* The monitor has gone. What it gave is still being sent. */
} pump;

/* Sends what is queued. False if the loop has more to do, or something new to watch. */
bool pump_send_queued(void);

/* Queues a frame for the monitor. */
void pump_report(enum frame_type type, u32 subject, const void *body, size_t size);

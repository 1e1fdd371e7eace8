/* A follower reads from one of the run's own channels, and is given its own variant's bytes. */
#pragma once

#include "monitor/flow/records.h"

/* For a read that has succeeded. The function gives the call the leader's results. */
void own_reads_replay(struct task *task, struct received *record, const struct place *place,
		      void (*replay)(struct task *, struct received *));

/* The size of all the buffers of the call's message with that index, in a read or a write. */
u64 own_reads_room(struct task *task, u64 index);

/*
 * Transfers whose lengths differ between the variants. An address that is printed or pickled takes
 * more bytes in one than in another, so wherever bytes may differ, their number may too.
 */
#pragma once

#include "monitor/flow/records.h"

/*
 * Whether the record's entry equals that of the follower's call in all but its buffers' lengths.
 * If so, the call is noted as resized.
 */
bool lengths_alone_differ(struct task *task, const struct received *record);

/* How many of a variant's own bytes stand for that many from the start of the leader's. */
u64 lengths_convert(u64 count, u64 leaders_size, u64 own_size);

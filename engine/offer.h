/*
 * Offers. A call that may wait, or that changes something, is put in the stream before it is made.
 * Otherwise the followers would never hear of a call that blocks for good or kills the leader,
 * though the kernel may have taken its output. The leader does not wait for an offer to be checked.
 */
#pragma once

#include "engine/engine.h"

/* The most output in one offer. */
#define OFFER_DATA_MAX (RING_SIZE / 4UL)

/* For a call on the fast route. */
bool offer_is_due(const struct call *call);
bool offer_has_data(const struct call *call);
u64 offer_room(const struct call *call);

/* Writes the sections of a RECORD_OFFER, with at most that part of the output. Returns the part. */
struct data offer_put(struct call *call, struct writer *out, u64 offset, u64 size);

/*
 * Once the call is made, says whether its record can leave out what the offers held. They had that
 * many bytes of output, and the stream's head was there after the last of them.
 */
void offer_settle(struct call *call, u64 offered, u64 head);

/* In data.c: that part of the output, as far as it can be read. A NULL space is the kept ring. */
struct data data_part(struct call *call, u8 *space, u64 offset, u64 size);

/* In lead.c: the call may block, or will let other tasks run first. */
bool lead_may_wait(const struct call *call);

/* In follow.c. */
struct data follow_own_data(struct call *call, const struct record *record, u64 leaders_size);

/*
 * A clerk reads one of the leader's streams as it grows, and writes in the ledger what concerns
 * clients. The variant can write the ring at any moment, so nothing in it is trusted to be sound.
 */
#pragma once

#include "connector/pump/ledger.h"

struct clerk;

/* A child's starts with what the clerk of its parent knew at the fork. */
struct clerk *clerk_start(struct ledger *ledger, u32 stream);

/* Reads up to there. False from the first malformed record on. */
bool clerk_read(struct clerk *clerk, const u8 *ring, u64 head);

/* May be given NULL. */
void clerk_stop(struct clerk *clerk);

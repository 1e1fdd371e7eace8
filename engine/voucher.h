/*
 * A voucher is a keyed digest of all the held output that a stream has had. Each follower keeps one
 * of what it produced itself, and the leader's monitor one of what it is asked to send. The leader
 * does not have the key, so it cannot find other bytes with the same voucher.
 */
#pragma once

#include "engine/engine.h"
#include "proto/held.h"

/* The voucher after one more write. The first follows 0. */
u64 voucher_next(u64 voucher, const struct held_terms *terms, const u8 *bytes, u64 key);

/* For a call that may be queued. */
struct held_terms voucher_terms(const struct call *call, u64 size);

/* A follower has found its own output equal to that of a queued write. */
void voucher_extend(struct call *call, const struct data *own);

/* Puts a call and its output into one variant's side of a divergence. For monitor/. */
#pragma once

#include "base/types.h"
#include "proto/message.h"

/* The bytes stay the caller's. */
void side_set_call(Dmvx__Side *side, u32 row, const u8 *entry, u64 size);
void side_set_data(Dmvx__Side *side, const u8 *bytes, u64 size);
void side_trim_data(Dmvx__Side *leader, Dmvx__Side *follower, u64 most_alone);

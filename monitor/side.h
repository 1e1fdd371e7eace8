/* Describes one variant's side of a divergence. For monitor/divergence.c. */
#pragma once

#include "monitor/carry.h"

/* The bytes stay the caller's. */
void side_set_call(Dmvx__Side *side, u32 row, const u8 *entry, u64 size);
void side_set_data(Dmvx__Side *side, const u8 *bytes, u64 size);
void side_trim_data(Dmvx__Side *leader, Dmvx__Side *follower, u64 most_alone);

/* The group and the task may be gone. */
void side_set_process(Dmvx__Side *side, const struct group *group, struct task *task);
void side_set_leaders_call(Dmvx__Side *side, struct task *task, bool has_moved_on);
void side_set_current_call(Dmvx__Side *side, struct task *task);

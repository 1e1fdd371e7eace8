/* The watch, which keeps any task from starving the others of its group. */
#pragma once

#include "monitor/tasks/task.h"

/* Kept by watch.c, which looks at the group every few milliseconds while it is "on". */
struct watch {
	bool on;
	u64 position;
	u64 attention, told; /* A follower's: how far it must get, and has said that it is. */
	unsigned ticks, quiet_ticks, probe_after;
	LIST_ENTRY(group) link;
};

void watch_closely(struct group *group);
void watch_call_attention(const struct group *group);
void watch_attend(u32 stream, u64 position);

/* Tells the leader how far this follower has got, if it waits to hear. All of that has matched. */
void watch_tell_checked(struct group *group);

/* For a task that the watch has interrupted: whether it spins, and now stands at its fixed point.
 */
bool watch_finds_spin(struct task *task);

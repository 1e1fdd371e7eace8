/* What the leader's files share while it chooses a landmark. */
#pragma once

#include "monitor/tasks/landmark.h"

#define PAGE_OFFSET 0xfffU /* Variants usually agree on these bits of an address. */

struct choosing {
	struct scout *scout;
	struct pursuit *pursuit;
	struct trap *trap;
	struct task *task;
	u64 quiet, least_quiet;
	struct atlas atlas;
	struct cpu_state then, now;
	struct snapshot snapshot;
	bool has_gap; /* More than one round of the loop has passed since the snapshot. */
	s32 pace;     /* Of the last term, from visit to visit, if that was steady. */
	u64 followed; /* The trap stands just after a write to this address. */
};

/* Says whether it has left the task just after a call that the outermost loop makes. */
bool choosing_climb(struct choosing *search);

/* Each is false if the search cannot go on. */
bool choosing_next_visit(struct choosing *search);
bool choosing_place_trap(struct choosing *search, bool looks_around);
bool choosing_tell_apart(struct choosing *search); /* The terms have held at a second visit. */

/* The follower's monitor of a replay, which is a child of the player. */
#pragma once

#include "connector/link/link.h"
#include "replay/gdb/debugger.h"

/* With a NULL target there is no debugger. Returns its pid, or -1 with errno set. */
pid_t replayer_start(struct link *link, u32 variant, const u8 *seed, struct board *board,
		     const struct debug_target *target);

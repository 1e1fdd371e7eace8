/* What the player and the code in the follower's monitor tell each other, in shared memory. */
#pragma once

#include "base/types.h"

#define TICK_MS 20

enum pause {
	PAUSE_NONE,
	PAUSE_AT_INPUT,
	PAUSE_AT_END,
};

struct board {
	/* From the monitor. */
	u32 idle_ticks;	   /* For so long no task has run and no stream has moved. */
	bool gdb_is_due;   /* The socket is there to be connected to. */
	bool input_passed; /* gdb has gone on from the pause at the input. */

	/* From the player, for gdb. A pause comes as soon as the program is idle. */
	u32 pause;
	u32 stream, task; /* Whose input it is. */
};

/* Reads a task's /proc/PID/maps.  */
#pragma once

#include "monitor/tasks/task.h"

struct mapping {
	struct range range;
	u64 offset; /* In its file. */
	bool readable, writable, executable, shared;
	char name[256]; /* Cut short if it is longer. */
};

bool mapping_next(FILE *maps, struct mapping *mapping);

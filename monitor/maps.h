/* Reads a task's /proc/PID/maps. For monitor/. */
#pragma once

#include "monitor/task.h"

struct mapping {
	struct range range;
	bool writable, shared;
	char name[256]; /* Cut short if it is longer. */
};

bool mapping_next(FILE *maps, struct mapping *mapping);

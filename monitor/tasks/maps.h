/* Reads a task's /proc/PID/maps.  */
#pragma once

#include "monitor/tasks/task.h"

struct mapping {
	struct range range;
	bool writable, executable, shared;
	char name[256]; /* Cut short if it is longer. */
};

bool mapping_next(FILE *maps, struct mapping *mapping);

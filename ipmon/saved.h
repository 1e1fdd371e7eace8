/* The program's registers, as ipmon's entry saves them at the end of the task's slot. */
#pragma once

#include "proto/table.h"

struct saved_call {
	u64 preserved[2]; /* Only so that a task stopped in ipmon can be unwound. */
	u64 registers[CALL_ARGS];
	s64 number; /* And the result, on the way out. */
	u64 resume; /* Just after the site's call instruction. */
	u64 flags, stack;
};

/* Finds the monitor's own memory, as a hijacked variant could. */
#pragma once

#include "proto/group.h"
#include "tests/programs/check.h"

#define TAMPERS .monitored_only = true, .kind = "tamper"

/* Its first mapping is at its start, so the offsets of proto/window.h count from here. */
static inline char *find_window(void)
{
	char *window = find_mapping("/memfd:dmvx");

	CHECK(window && (uintptr_t)window % WINDOW_SIZE == 0);
	return window;
}

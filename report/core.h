/* Writes an ELF core of a process that is stopped under ptrace. For monitor/. */
#pragma once

#include <sys/types.h>

#include "report/backtrace.h"

#define CORE_SIZE_MAX GIB
#define CORE_PART_MAX (256 * KIB)

struct core_thread {
	pid_t tid;
	pid_t shown_tid; /* The one that the program knows, and that gdb will find in its memory. */
	struct unwind_start state;
};

struct core_subject {
	pid_t shown_pid;
	int signal;
	const struct core_thread *threads; /* gdb starts in the first. There is at least one. */
	size_t thread_count;
	u64 omitted_start, omitted_end; /* Addresses to leave out. */

	/* Takes the file in order, in parts of at most CORE_PART_MAX. False ends it there. */
	bool (*take)(void *context, const u8 *bytes, size_t size);
	void *context;
};

/* False if it was cut short. The smallest segments, such as stacks, come first. */
bool core_write(const struct core_subject *subject);

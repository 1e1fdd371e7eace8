/* Symbolised backtraces of a variant. For monitor/. */
#pragma once

#include <sys/types.h>

#include "base/types.h"
#include "proto/control.pb-c.h"

#define BACKTRACE_MAX 32

/* A task's registers in DWARF's order, as they were in the program's own code. */
struct unwind_start {
	u64 registers[32];
	unsigned count;
	u64 pc;
};

/* Fills in side->backtrace from a stopped task. The frames are made with malloc. */
void backtrace_take(Dmvx__Side *side, pid_t tid, const struct unwind_start *start);
void backtrace_free(Dmvx__Side *side);

/* Only the innermost addresses, which takes no debug information. Unknown ones are left alone. */
void backtrace_addresses(u64 *addresses, unsigned room, pid_t tid,
			 const struct unwind_start *start);

/* The frame for one address in a task, made with malloc. */
Dmvx__Frame *backtrace_locate(pid_t tid, u64 address);

/* The path or peer behind a process's descriptor, made with malloc, or NULL. */
char *descriptor_describe(pid_t pid, int fd);

/* From now on separate debug files are not read. Unpacking libc's alone takes 100 ms or more. */
void backtraces_hurry(void);

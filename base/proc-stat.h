/* What /proc says of a process. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* As proc(5) counts them. */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
};

/* In STAT_FLAGS: the kernel's PF_EXITING, which a zombie keeps, and PF_FORKNOEXEC. */
#define STAT_EXITING 0x4
#define STAT_FORKED_WITHOUT_EXEC 0x40

/* 0 if the process has gone. */
u64 proc_stat(pid_t pid, enum stat_field field);

/* The process that traces it. 0 if there is none, or if the process has gone. */
pid_t proc_tracer(pid_t pid);

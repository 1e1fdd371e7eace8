/* The numbers in /proc/PID/stat. */
#pragma once

#include <sys/types.h>

#include "base/types.h"

/* As proc(5) counts them. */
enum stat_field {
	STAT_PARENT = 4,
	STAT_FLAGS = 9,
	STAT_START_TIME = 22,
};

/* In STAT_FLAGS: the kernel's PF_FORKNOEXEC. */
#define STAT_FORKED_WITHOUT_EXEC 0x40

/* 0 if the process has gone. */
u64 proc_stat(pid_t pid, enum stat_field field);

/* Which output files.unchecked, files.logs and files.own exempt from comparison. */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

/* Notes dmvx-run's standard output and error, which the monitor must still have open. */
void unchecked_start(void);

/*
 * Adds FILE_UNCHECKED to a descriptor's flags if it is due. Where that depends on the call in hand,
 * it takes FILE_KNOWN away, so that the monitor sees the next call too.
 */
u32 unchecked_flags(struct task *task, u64 fd, const struct stat *status, u32 flags);

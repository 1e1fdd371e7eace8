/* Crashes that are alike in every variant. They are no divergence, but they are how probing looks.
 */
#pragma once

#include "monitor/tasks/task.h"

/* Told of each lockstep call that the variants agree on, before it is made. */
void crash_watch(struct task *task);

/* Including those that were too many to log. */
u64 crashes_count(void);

/* What dmvx-run --observe writes down of a run, for dmvx policy learn.  */
#pragma once

#include "monitor/tasks/group.h"

/* The leader's monitor has recorded this call, which may have failed. */
void observe_call(struct task *task);

/* The leader is about to forget this group, or the run is ending. */
void observe_group(const struct group *group);

/* Writes run.observe_file, if there is one. It may be called more than once. */
bool observe_write(void);

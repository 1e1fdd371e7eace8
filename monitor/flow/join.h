/* Moving a process into another's group. For the leader. */
#pragma once

#include "monitor/tasks/group.h"

/* One try, for a parked task. False, after a notice, if there is no use in another. */
bool join_group(struct task *task, struct group *group);

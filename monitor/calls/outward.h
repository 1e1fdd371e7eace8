/*
 * What makes it sound to kill one process and let the others go on.
 *
 * A process runs ahead of its followers. If it has been taken over, it could by then have sent
 * something to another process of the run. All variants of that one would read the same bytes, so
 * nothing would differ there, and killing the sender would not take the bytes back. So a process
 * that may be killed alone is "guarded": its output goes in lockstep, unless the descriptor is
 * known to lead outward, to a file or another host.
 *
 * Bytes that differ can pass through the run's own channels. Each variant of the receiver then gets
 * its own, so any harm that they do shows as a divergence there, even after the sender is killed.
 */
#pragma once

#include "monitor/tasks/group.h"

/* For the leader, after the descriptor of the task's call has been classified. */
void outward_classify(struct task *task);

/* The group's only process, if that has always been guarded, and still may be killed alone. */
struct process *outward_lone_process(struct group *group);

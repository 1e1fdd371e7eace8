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
 * its own, so they do no unseen harm there, but killing the sender would still not take them back.
 * So a process that has sent any is no longer guarded, and its divergence restarts the program.
 */
#pragma once

#include "monitor/tasks/group.h"

/* For the leader, after the descriptor of the task's call has been classified. */
void outward_classify(struct task *task);

/* The group's divergence will restart the program, so it need not pay for the guard. */
void outward_unguard(struct group *group);

/* The group's only process, if that has always been guarded, and still may be killed alone. */
struct process *outward_lone_process(struct group *group);

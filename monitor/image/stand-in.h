/*
 * What a follower runs when its variant cannot open or execute the file that the leader's did: one
 * that has been replaced, a memfd, one that the run wrote, or another user's. A remote follower
 * never takes the leader's bytes for that. It finds the same build among files that it may run, and
 * among its copies of what its own variant wrote. A local follower opens the leader's own file.
 */
#pragma once

#include "monitor/tasks/task.h"

/* How many files that the run wrote are remembered, and how large each may be. */
#define WRITTEN_FILES_MAX 32
#define WRITTEN_SIZE_MAX (128 * MIB)

/* NULL stands for a local follower, which may run anything. */
void stand_ins_start(const struct trees *allowed);

/* The copy of a file that the variant writes, by the leader's number. It stays this module's. */
int stand_in_written(u32 number);

/* The variant has opened the path at that address, so it may be about to copy it. */
void stand_in_note_opened(struct task *task, u64 path_at);

/* The same build as the leader's file, for the caller to close; or -1. */
int stand_in_find(struct task *task, const Dmvx__Executable *leaders);

/* Gives the task a copy of that, which anybody may read and execute. Its number, or an error. */
s64 stand_in_give(struct task *task, const Dmvx__Executable *leaders);

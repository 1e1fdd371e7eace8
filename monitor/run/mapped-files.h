/*
 * Tells whether a mapped file was changed from outside the run. The leader's mapping shows such a
 * change, and a follower's copy does not.
 */
#pragma once

#include "monitor/tasks/task.h"

/* Told of each call that the leader's monitor records. */
void mapped_files_note(struct task *task);

/* The path of one that the task maps, made with malloc, or NULL. */
char *mapped_files_find_changed(const struct task *task);

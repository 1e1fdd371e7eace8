/* The leader's monitor sends held output. See proto/held.h. */
#pragma once

#include "monitor/tasks/group.h"

/* Completes the plan, before any variant has it. Every monitor of the run gives the same key. */
void release_start(struct plan *plan, struct ev_loop *loop, u64 key);

/* A signal is about to kill the task's process, and with it the descriptors. */
void release_before_death(struct task *task);

/* The task's process has died. The task has the turn, and has yet to record that. */
void release_after_death(struct task *holder);

void release_forget(const struct group *group);

/* clone3 is carried as the clone that does the same, so that there is one way to make a task. */
#pragma once

#include "monitor/tasks/task.h"

/*
 * Turns the call in hand into that clone, if there is one. Otherwise it stays a clone3, which fails
 * with ENOSYS, and libraries fall back on clone by themselves.
 */
void clone3_translate(struct task *task);

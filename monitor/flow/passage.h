/* The leader's monitor takes a call through one of the run's own channels. See proto/board.h. */
#pragma once

#include "monitor/tasks/task.h"

/* Around each call that it carries, once that is encoded and its descriptor is classified. */
void passage_begin(struct task *task);
void passage_end(struct task *task);

/* For any task that has died, as it may have done with a side locked. */
void passage_abandon(struct task *task);

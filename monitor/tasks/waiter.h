/* A fiber that waits for the connector in its task's place, while the task stays stopped. */
#pragma once

#include "proto/buffer.h"

/* The engine has just announced the task as the waiter. This may return early. */
void waiter_sleep(struct cursors *cursors);

/* For connector_tell_moves(). */
void waiter_wake(u32 stream);

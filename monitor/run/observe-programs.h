/* Which of the observed run's executables are mere helpers. For monitor/run/observe.c. */
#pragma once

#include <jansson.h>

#include "monitor/tasks/task.h"

void programs_note_call(struct task *task);

/* The executables that are none: the first process ran them, or they waited for clients. */
json_t *programs_json(void);

/* The monitor's part in a guarded process's touches: whatever its detours and ipmon cannot settle.
 */
#pragma once

#include "monitor/tasks/task.h"

/* For a task that has trapped, around all else that is done about its call. */
void touches_before_call(struct task *task);
void touches_after_call(struct task *task);

/* False if the fault is the program's own. The task then stands at the program's instruction. */
bool touches_take_fault(struct task *task);

/* Readies an interrupted task to be stepped or patched. False if it is to be left alone. */
bool touches_allow_probe(struct task *task);

/* The task's process has died, perhaps in the middle of a touch. */
void touches_note_death(struct task *seated);

/* The leader's, in halted.c: from now on, job control halts no task in the middle of a touch. */
void touches_watch_halts(struct ev_loop *loop);

/* This variant's board: see proto/board.h. */
#pragma once

#include "monitor/tasks/task.h"

/* The monitor's own mapping, which is made at the first call. */
union duct *board_get(void);

/* After a call on a channel. Maps the board into a process that makes many, for its ipmon. */
void board_note_use(struct task *task);

/* What unwinding needs to know of an ISA. For report/. */
#pragma once

#include "report/backtrace.h"

bool unwind_read(pid_t tid, u64 address, u64 *word);

/* Undoes a call instruction, supposing that nothing has run since. */
bool unwind_undo_call(pid_t tid, struct unwind_start *state);

/* What unwinding and cores need to know of an ISA. For report/. */
#pragma once

#include <sys/user.h>

#include "report/backtrace.h"

bool unwind_read(pid_t tid, u64 address, u64 *word);

/* Undoes a call instruction, supposing that nothing has run since. */
bool unwind_undo_call(pid_t tid, struct unwind_start *state);

/* As an ELF header names it. */
extern const u16 unwind_machine;

/* Puts the state back in the kernel's order. The other registers stay as they are. */
void unwind_restore(struct user_regs_struct *registers, const struct unwind_start *state);

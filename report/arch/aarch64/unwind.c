#include "report/unwind.h"

#include <elf.h>
#include <string.h>

#define DWARF_LINK 30
#define DWARF_SP 31

const u16 unwind_machine = EM_AARCH64;

bool unwind_undo_call(pid_t tid, struct unwind_start *state)
{
	(void)tid;
	state->pc = state->registers[DWARF_LINK];
	return true;
}

void unwind_restore(struct user_regs_struct *registers, const struct unwind_start *state)
{
	memcpy(registers->regs, state->registers, sizeof(registers->regs));
	registers->sp = state->registers[DWARF_SP];
	registers->pc = state->pc;
}

#include "report/unwind.h"

#define DWARF_RSP 7

bool unwind_undo_call(pid_t tid, struct unwind_start *state)
{
	u64 *stack = &state->registers[DWARF_RSP];

	if (!unwind_read(tid, *stack, &state->pc))
		return false;
	*stack += sizeof(u64);
	return true;
}

#include "report/unwind.h"

#include <elf.h>

#define DWARF_RSP 7

const u16 unwind_machine = EM_X86_64;

bool unwind_undo_call(pid_t tid, struct unwind_start *state)
{
	u64 *stack = &state->registers[DWARF_RSP];

	if (!unwind_read(tid, *stack, &state->pc))
		return false;
	*stack += sizeof(u64);
	return true;
}

void unwind_restore(struct user_regs_struct *r, const struct unwind_start *state)
{
	unsigned long long *places[] = { &r->rax, &r->rdx, &r->rcx, &r->rbx, &r->rsi, &r->rdi,
					 &r->rbp, &r->rsp, &r->r8,  &r->r9,  &r->r10, &r->r11,
					 &r->r12, &r->r13, &r->r14, &r->r15 };

	for (size_t i = 0; i < COUNT_OF(places); i++)
		*places[i] = state->registers[i];
	r->rip = state->pc;
}

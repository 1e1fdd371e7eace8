/* Traps are not written for this ISA, so nothing calls the functions here. */
#include "monitor/trace/trap.h"

const bool stubs_are_supported = false;

void cpu_state_get(const struct tracee *tracee, struct cpu_state *cpu)
{
	(void)tracee;
	*cpu = (struct cpu_state){ 0 };
}

u64 stub_address(u64 pc, unsigned choice)
{
	(void)pc, (void)choice;
	return 0;
}

bool stub_build(const struct tracee *tracee, const struct trap *trap, struct stub *stub)
{
	(void)tracee, (void)trap, (void)stub;
	return false;
}

unsigned stub_displaces(const struct tracee *tracee, u64 pc)
{
	(void)tracee, (void)pc;
	return 0;
}

u64 code_shape(const struct tracee *tracee, u64 pc)
{
	(void)tracee, (void)pc;
	return 0;
}

u64 fault_place(const struct tracee *tracee)
{
	return registers_pc(&tracee->now);
}

bool debug_register_set(const struct tracee *tracee, const struct trap *trap)
{
	(void)tracee, (void)trap;
	return false;
}

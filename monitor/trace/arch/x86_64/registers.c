#include <sys/ptrace.h>
#include <ucontext.h>

#include "ipmon/saved.h"
#include "monitor/trace/internal.h"

#define CODE_SEGMENT_64 0x33
#define TRAP_FLAG 0x100ULL

bool registers_get(pid_t tid, struct registers *registers)
{
	return !ptrace(PTRACE_GETREGS, tid, NULL, &registers->all);
}

void registers_set(pid_t tid, const struct registers *registers)
{
	ptrace(PTRACE_SETREGS, tid, NULL, &registers->all);
}

u64 registers_pc(const struct registers *registers)
{
	return registers->all.rip;
}

u64 registers_sp(const struct registers *registers)
{
	return registers->all.rsp;
}

void registers_set_sp(struct registers *registers, u64 sp)
{
	registers->all.rsp = sp;
}

void registers_jump(struct registers *registers, u64 pc)
{
	registers->all.rip = pc;
	registers->all.cs = CODE_SEGMENT_64;
	registers->all.eflags &= ~TRAP_FLAG;
}

bool registers_in_call(const struct registers *registers)
{
	return (s32)registers->all.orig_rax != -1;
}

s64 registers_number(const struct registers *registers)
{
	return (s32)registers->all.orig_rax;
}

s64 registers_result(const struct registers *registers)
{
	return (s64)registers->all.rax;
}

void registers_arguments(const struct registers *registers, u64 arguments[CALL_ARGS])
{
	const struct user_regs_struct *r = &registers->all;

	arguments[0] = r->rdi;
	arguments[1] = r->rsi;
	arguments[2] = r->rdx;
	arguments[3] = r->r10;
	arguments[4] = r->r8;
	arguments[5] = r->r9;
}

void registers_call(struct registers *registers, s64 number, const u64 arguments[CALL_ARGS])
{
	struct user_regs_struct *r = &registers->all;

	r->orig_rax = (u64)number;
	r->rdi = arguments[0];
	r->rsi = arguments[1];
	r->rdx = arguments[2];
	r->r10 = arguments[3];
	r->r8 = arguments[4];
	r->r9 = arguments[5];
}

void registers_set_result(struct registers *registers, s64 result)
{
	registers->all.rax = (u64)result;
}

void registers_leave_call(struct registers *registers)
{
	registers->all.orig_rax = ~0ULL;
}

void registers_rewind(struct registers *registers)
{
	registers->all.rax = registers->all.orig_rax;
	registers->all.rip -= ARCH_CALL_LENGTH;
	registers_leave_call(registers);
}

void registers_restore_arguments(struct registers *registers)
{
	(void)registers;
}

void registers_restart(struct registers *registers)
{
	registers_set_result(registers, -ERESTARTNOHAND);
}

void registers_inherit(struct registers *site, const struct registers *own)
{
	site->all.rsp = own->all.rsp;
	site->all.fs_base = own->all.fs_base;
	registers_set_result(site, 0);
	registers_leave_call(site);
}

u64 registers_saved_mask(const struct registers *registers)
{
	return registers->all.rdx + offsetof(ucontext_t, uc_sigmask);
}

void registers_after_sigreturn(struct tracee *tracee)
{
	(void)tracee;
}

struct unwind_start registers_unwind(const struct registers *registers,
				     const struct saved_call *saved)
{
	const struct user_regs_struct *r = &registers->all;
	u64 pc = saved ? saved->resume : r->rip, sp = saved ? saved->stack : r->rsp;
	u64 rbx = saved ? saved->preserved[0] : r->rbx, rbp = saved ? saved->preserved[1] : r->rbp;

	return (struct unwind_start){
		.registers = { r->rax, r->rdx, r->rcx, rbx, r->rsi, r->rdi, rbp, sp, r->r8, r->r9,
			       r->r10, r->r11, r->r12, r->r13, r->r14, r->r15, pc },
		.count = 17,
		.pc = pc,
	};
}

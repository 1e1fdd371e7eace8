#include <elf.h>
#include <sys/uio.h>
#include <ucontext.h>

#include "ipmon/saved.h"
#include "monitor/trace/internal.h"

#define NUMBER 8
#define FIRST_KEPT 9 /* The gate and the trampoline keep the first argument here. */
#define SINGLE_STEP (1ULL << 21)

/* A signal frame starts with the siginfo. */
#define FRAME_CONTEXT sizeof(siginfo_t)

static bool transfer(enum __ptrace_request request, pid_t tid, long set, void *bytes, size_t size)
{
	return !ptrace(request, tid, set, &(struct iovec){ bytes, size });
}

bool registers_get(pid_t tid, struct registers *registers)
{
	int call = -1;
	bool alive = transfer(PTRACE_GETREGSET, tid, NT_PRSTATUS, &registers->all,
			      sizeof(registers->all)) &&
		     transfer(PTRACE_GETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof(call));

	registers->all.pstate &= ~SINGLE_STEP;
	registers->call = call;
	return alive;
}

void registers_set(pid_t tid, const struct registers *registers)
{
	int call = (int)registers->call;

	transfer(PTRACE_SETREGSET, tid, NT_PRSTATUS, (void *)&registers->all,
		 sizeof(registers->all));
	transfer(PTRACE_SETREGSET, tid, NT_ARM_SYSTEM_CALL, &call, sizeof(call));
}

u64 registers_pc(const struct registers *registers)
{
	return registers->all.pc;
}

u64 registers_sp(const struct registers *registers)
{
	return registers->all.sp;
}

void registers_set_sp(struct registers *registers, u64 sp)
{
	registers->all.sp = sp;
}

void registers_jump(struct registers *registers, u64 pc)
{
	registers->all.pc = pc;
}

bool registers_in_call(const struct registers *registers)
{
	return registers->call != -1;
}

s64 registers_number(const struct registers *registers)
{
	return registers_in_call(registers) ? registers->call : (s32)registers->all.regs[NUMBER];
}

s64 registers_result(const struct registers *registers)
{
	return (s64)registers->all.regs[0];
}

void registers_arguments(const struct registers *registers, u64 arguments[CALL_ARGS])
{
	memcpy(arguments, registers->all.regs, CALL_ARGS * sizeof(u64));
}

void registers_call(struct registers *registers, s64 number, const u64 arguments[CALL_ARGS])
{
	memcpy(registers->all.regs, arguments, CALL_ARGS * sizeof(u64));
	registers->all.regs[NUMBER] = (u64)number;
	registers->all.regs[FIRST_KEPT] = arguments[0];
	registers->call = number;
}

void registers_set_result(struct registers *registers, s64 result)
{
	registers->all.regs[0] = (u64)result;
}

void registers_leave_call(struct registers *registers)
{
	registers->call = -1;
}

void registers_rewind(struct registers *registers)
{
	registers->all.pc -= ARCH_CALL_LENGTH;
	registers_leave_call(registers);
}

void registers_restore_arguments(struct registers *registers)
{
	registers->all.regs[0] = registers->all.regs[FIRST_KEPT];
}

void registers_restart(struct registers *registers)
{
	registers_restore_arguments(registers);
	registers_rewind(registers);
}

/* The thread pointer is not among these registers. */
void registers_inherit(struct registers *site, const struct registers *own)
{
	site->all.sp = own->all.sp;
	registers_set_result(site, 0);
	registers_leave_call(site);
}

u64 registers_saved_mask(const struct registers *registers)
{
	return registers->all.sp + FRAME_CONTEXT + offsetof(ucontext_t, uc_sigmask);
}

/* At the stop after a call, the kernel shows a tracer a flag in place of x7. */
void registers_after_sigreturn(struct tracee *tracee)
{
	u64 at = tracee->site.all.sp + FRAME_CONTEXT + offsetof(ucontext_t, uc_mcontext.regs[7]);

	tracee_read(tracee, &tracee->now.all.regs[7], at, sizeof(u64));
}

struct unwind_start registers_unwind(const struct registers *registers,
				     const struct saved_call *saved)
{
	struct unwind_start start = { .count = 32,
				      .pc = saved ? saved->resume : registers->all.pc };

	memcpy(start.registers, registers->all.regs, sizeof(registers->all.regs));
	if (saved)
		memcpy(&start.registers[29], saved->preserved, sizeof(saved->preserved));
	start.registers[31] = saved ? saved->stack : registers->all.sp;
	return start;
}

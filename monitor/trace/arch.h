/* What tracing needs to know of an ISA. Each folder in arch/ provides all of it. */
#pragma once

#include <signal.h>
#include <unistd.h>

#include "proto/table.h"
#include "registers.h"
#include "report/backtrace.h"

struct tracee;

#define PAGE_SIZE_MAX (64 * KIB)

static inline u64 page_size(void)
{
	return (u64)getpagesize();
}

/* registers.c */
bool registers_get(pid_t tid, struct registers *registers);
void registers_set(pid_t tid, const struct registers *registers);
u64 registers_pc(const struct registers *registers);
u64 registers_sp(const struct registers *registers);
void registers_set_sp(struct registers *registers, u64 sp);
void registers_jump(struct registers *registers, u64 pc);
bool registers_in_call(const struct registers *registers);
s64 registers_number(const struct registers *registers);
s64 registers_result(const struct registers *registers);
void registers_arguments(const struct registers *registers, u64 arguments[CALL_ARGS]);

/* Turns a trapped call into another. */
void registers_call(struct registers *registers, s64 number, const u64 arguments[CALL_ARGS]);

void registers_set_result(struct registers *registers, s64 result);

/* The kernel will neither execute nor restart the call. */
void registers_leave_call(struct registers *registers);

/* Puts the thread just before its call, to make it again. */
void registers_rewind(struct registers *registers);

/* These two are for a call at the gate or the trampoline. The kernel has restarted it: */
void registers_restore_arguments(struct registers *registers);

/* It has returned, and is to be made again. */
void registers_restart(struct registers *registers);

/* A new thread's: its parent's at the site, with its own stack and thread pointer. */
void registers_inherit(struct registers *site, const struct registers *own);

/* At a handler's first instruction: where its frame holds the mask that sigreturn restores. */
u64 registers_saved_mask(const struct registers *registers);

/* Completes the thread's current registers, while its site is still that call. */
void registers_after_sigreturn(struct tracee *tracee);

/* With saved registers, from the site that entered ipmon rather than from inside it. */
struct saved_call;
struct unwind_start registers_unwind(const struct registers *registers,
				     const struct saved_call *saved);

/* step.c */
#define STEP_WRITES_MAX 2

struct step {
	u64 read; /* An address that it only reads, or 0. Where the ISA has no traps, always 0. */
	unsigned count;
	struct {
		u64 address, size;
	} writes[STEP_WRITES_MAX];
};

/* What the next instruction writes. False if it enters the kernel, or if that cannot be told. */
bool step_predict(struct tracee *tracee, struct step *step);
u64 step_hash_vectors(pid_t tid);

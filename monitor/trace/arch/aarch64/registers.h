/* This ISA's registers and the shape of its trampoline. For monitor/arch.h alone. */
#pragma once

#include <linux/audit.h>
#include <sys/user.h>

#define ARCH_AUDIT AUDIT_ARCH_AARCH64
#define ARCH_CALL_LENGTH 4

/* Signal handlers return through it. */
#define ARCH_NEEDS_VDSO true

/* By the time a tracer sees a signal, the kernel has forgotten the call that it interrupted. */
#define ARCH_FORGETS_CALL true

/* From the trampoline's start: where its call returns, and where it parks. */
#define TRAMPOLINE_RETURN 4
#define TRAMPOLINE_PARKED 12
#define TRAMPOLINE_SIZE 16

#define ARCH_FEATURE_WORDS 4

struct registers {
	struct user_regs_struct all;
	long call; /* The number of the one that the kernel is making, or -1. */
};

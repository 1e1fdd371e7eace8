/* This ISA's registers and the shape of its trampoline. For monitor/arch.h alone. */
#pragma once

#include <linux/audit.h>
#include <sys/user.h>

#define ARCH_AUDIT AUDIT_ARCH_X86_64
#define ARCH_CALL_LENGTH 2
#define ARCH_NEEDS_VDSO false
#define ARCH_FORGETS_CALL false

/* From the trampoline's start: where its call returns, and where it parks. */
#define TRAMPOLINE_RETURN 2
#define TRAMPOLINE_PARKED 12
#define TRAMPOLINE_SIZE 16

#define ARCH_FEATURE_WORDS 10

struct registers {
	struct user_regs_struct all;
};

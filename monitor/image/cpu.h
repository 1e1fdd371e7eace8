/* The instructions that would tell variants apart. Each folder in arch/ provides all of this. */
#pragma once

#include "monitor/tasks/task.h"

bool cpu_has_wide_vectors(void);
bool cpu_can_hide_features(void);
void cpu_features(u32 features[ARCH_FEATURE_WORDS]);

/* After an exec, with the AT_HWCAP and AT_HWCAP2 that the program will be given. */
void cpu_hide_features(struct task *task, u64 *capabilities, u64 *more_capabilities);

enum trap {
	TRAP_NONE,
	TRAP_DONE,
	TRAP_CLOCK, /* Left to the two functions below. */
};

/* What the instruction at the task's site is, which has faulted as those that trap do. */
enum trap cpu_emulate(struct task *task);
u64 cpu_read_clock(struct task *task);
void cpu_give_clock(struct task *task, u64 time);

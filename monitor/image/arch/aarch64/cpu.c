/* The counter traps where the kernel can do that, and every variant is shown the same features. */
#include "monitor/image/internal.h"

/* After libev, whose names its macros would replace. */
#include <sys/auxv.h>

/* Programs that read the identity registers would learn of what is hidden, and of their core. */
#define HIDDEN ((u64)HWCAP_CPUID)
#define HIDDEN2 ((u64)HWCAP2_RNG)

#define READ_SYSTEM_MASK 0xffffffe0U
#define READ_FREQUENCY 0xd53be000U
#define READ_COUNTER 0xd53be040U
#define READ_COUNTER_IN_ORDER 0xd53be0c0U
#define ZERO_REGISTER 31

bool cpu_has_wide_vectors(void)
{
	return false;
}

bool cpu_can_hide_features(void)
{
	return true;
}

void cpu_features(u32 features[ARCH_FEATURE_WORDS])
{
	u64 words[] = { getauxval(AT_HWCAP) & ~HIDDEN, getauxval(AT_HWCAP2) & ~HIDDEN2 };

	memcpy(features, words, sizeof(words));
}

void cpu_hide_features(struct task *task, u64 *capabilities, u64 *more_capabilities)
{
	(void)task;
	*capabilities &= images.setup.features[0] | (u64)images.setup.features[1] << 32;
	*more_capabilities &= images.setup.features[2] | (u64)images.setup.features[3] << 32;
}

static u32 instruction_at_site(const struct task *task)
{
	u32 instruction = 0;

	task_read(task, &instruction, task->tracee.site.all.pc, sizeof(instruction));
	return instruction;
}

u64 cpu_read_clock(struct task *task)
{
	u64 value;

	if ((instruction_at_site(task) & READ_SYSTEM_MASK) == READ_FREQUENCY)
		__asm__ volatile("mrs %0, cntfrq_el0" : "=r"(value));
	else
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(value));
	return value;
}

void cpu_give_clock(struct task *task, u64 time)
{
	u32 target = instruction_at_site(task) & ~READ_SYSTEM_MASK;

	if (target != ZERO_REGISTER)
		task->tracee.site.all.regs[target] = time;
	task->tracee.site.all.pc += sizeof(u32);
}

enum trap cpu_emulate(struct task *task)
{
	u32 read = instruction_at_site(task) & READ_SYSTEM_MASK;

	return read == READ_COUNTER || read == READ_COUNTER_IN_ORDER || read == READ_FREQUENCY
		       ? TRAP_CLOCK
		       : TRAP_NONE;
}

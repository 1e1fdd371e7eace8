/* rdtsc and cpuid trap, so that every variant sees the same clock and the same features. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

#include "monitor/image/internal.h"

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

#define BIT(n) (1U << (n))
#define ANY_SUBLEAF UINT32_MAX

/* What is hidden gives answers that no monitor sees: randomness, core numbers, aborts, time. */
static const struct {
	u32 leaf, subleaf, word, hidden;
} feature_words[ARCH_FEATURE_WORDS] = {
	{ 1, ANY_SUBLEAF, ECX, bit_RDRND },
	{ 1, ANY_SUBLEAF, EDX, 0 },
	{ 7, 0, EBX, bit_RDSEED | bit_RTM | bit_HLE },
	{ 7, 0, ECX, bit_RDPID | bit_WAITPKG },
	{ 7, 0, EDX, 0 },
	{ 7, 1, EAX, 0 },
	{ 0xd, 1, EAX, 0 },
	{ 0x80000001, ANY_SUBLEAF, ECX, 0 },
	{ 0x80000001, ANY_SUBLEAF, EDX, 0 },
	{ 0x80000008, ANY_SUBLEAF, EBX, BIT(4) /* RDPRU */ },
};

/* ipmon also needs to be able to ask whether the program is using them. */
bool cpu_has_wide_vectors(void)
{
	u32 words[4] = { 0 };

	__get_cpuid_count(0xd, 1, &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
	return __builtin_cpu_supports("avx2") && words[EAX] & BIT(2);
}

bool cpu_can_hide_features(void)
{
	return !syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1);
}

void cpu_features(u32 features[ARCH_FEATURE_WORDS])
{
	for (size_t i = 0; i < ARCH_FEATURE_WORDS; i++) {
		u32 subleaf = feature_words[i].subleaf, words[4] = { 0 };

		__get_cpuid_count(feature_words[i].leaf, subleaf == ANY_SUBLEAF ? 0 : subleaf,
				  &words[EAX], &words[EBX], &words[ECX], &words[EDX]);
		features[i] = words[feature_words[i].word] & ~feature_words[i].hidden;
	}
}

/* Exec turns this off. */
void cpu_hide_features(struct task *task, u64 *capabilities, u64 *more_capabilities)
{
	(void)capabilities;
	(void)more_capabilities;
	TASK_CALL(task, SYS_arch_prctl, ARCH_SET_CPUID, 0);
}

static void emulate_cpuid(struct user_regs_struct *registers)
{
	u32 leaf = (u32)registers->rax, subleaf = (u32)registers->rcx, words[4];

	__cpuid_count(leaf, subleaf, words[EAX], words[EBX], words[ECX], words[EDX]);
	for (size_t i = 0; i < ARCH_FEATURE_WORDS; i++)
		if (feature_words[i].leaf == leaf && (feature_words[i].subleaf == ANY_SUBLEAF ||
						      feature_words[i].subleaf == subleaf))
			words[feature_words[i].word] &= images.setup.features[i];
	/* These name the core that happened to answer. */
	if (leaf == 1)
		words[EBX] &= 0xffffff;
	if (leaf == 0xb || leaf == 0x1f)
		words[EDX] = 0;
	if (leaf == 0x8000001e) {
		words[EAX] = 0;
		words[EBX] &= ~0xffU;
		words[ECX] &= ~0xffU;
	}
	registers->rax = words[EAX];
	registers->rbx = words[EBX];
	registers->rcx = words[ECX];
	registers->rdx = words[EDX];
	registers->rip += 2;
}

u64 cpu_read_clock(struct task *task)
{
	(void)task;
	return __rdtsc();
}

void cpu_give_clock(struct task *task, u64 time)
{
	struct user_regs_struct *registers = &task->tracee.site.all;
	u8 opcode = 0;

	task_read(task, &opcode, registers->rip + 1, 1);
	registers->rax = (u32)time;
	registers->rdx = time >> 32;
	registers->rip += opcode == 0x31 ? 2 : 3;
	if (opcode != 0x31)
		registers->rcx = 0;
}

static bool stands_at(const struct task *task, const char *code)
{
	u8 found[3];

	return task_read(task, found, task->tracee.site.all.rip, strlen(code)) &&
	       !memcmp(found, code, strlen(code));
}

enum trap cpu_emulate(struct task *task)
{
	if (stands_at(task, "\x0f\x31") || stands_at(task, "\x0f\x01\xf9"))
		return TRAP_CLOCK;
	if (!stands_at(task, "\x0f\xa2"))
		return TRAP_NONE;
	emulate_cpuid(&task->tracee.site.all);
	return TRAP_DONE;
}

/* rdtsc and cpuid trap, so that every variant sees the same clock and the same features. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/syscall.h>
#include <unistd.h>
#include <x86intrin.h>

#include "monitor/image/arbiter.h"
#include "monitor/image/arch/x86_64/cpuid.h"
#include "monitor/image/internal.h"

enum {
	EAX,
	EBX,
	ECX,
	EDX
};

#define BIT(n) (1U << (n))
#define ANY_SUBLEAF UINT32_MAX
#define ANSWERS_MAX 64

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

static void ask_processor(u32 leaf, u32 subleaf, u32 words[4])
{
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
}

/* The first questions that were asked, since a virtual processor is slow to answer. */
static struct cpuid_answer answers[ANSWERS_MAX + 1];

/* Callers of these leave anything in ecx. */
static bool ignores_subleaf(u32 leaf)
{
	return leaf <= 2 || (leaf >= 0x80000000 && leaf <= 0x80000008);
}

static struct cpuid_answer answer_to(u32 leaf, u32 subleaf)
{
	u32 bits = ignores_subleaf(leaf) ? 0 : UINT32_MAX;
	struct cpuid_answer answer = { leaf, subleaf & bits, bits, .is_known = true };
	struct cpuid_answer *kept = answers;

	for (; kept->is_known; kept++)
		if (kept->leaf == answer.leaf && kept->subleaf == answer.subleaf)
			return *kept;
	ask_processor(leaf, answer.subleaf, answer.words);
	if (kept < answers + ANSWERS_MAX)
		*kept = answer;
	return answer;
}

/*
 * glibc's loader asks some forty questions at each exec, and hundreds on Intel's processors. So the
 * first trap in one of its functions patches them all. Not in a replay, where gdb may be looking.
 */
static void answer_in_loader(struct task *task)
{
	struct image *image = task->process->image;
	u64 site = registers_pc(&task->tracee.site);

	if (!image_in_loader(task) || image->started || arbiter_is_module() ||
	    images.setup.recorded)
		return;
	if (!image->cpu_answers) {
		tracee_park(&task->tracee);
		image->cpu_answers =
			site_stub_space(task, site, REACH, ROUND_UP(sizeof(answers), 16));
	}
	if (!image->cpu_answers ||
	    !tracee_write_code(&task->tracee, image->cpu_answers, answers, sizeof(answers)))
		return;
	struct range function = site_function(task, site);

	if (site_note(image, function.start))
		patch_cpuids(task, function);
}

static void emulate_cpuid(struct task *task)
{
	struct user_regs_struct *registers = &task->tracee.site.all;
	struct cpuid_answer answer = answer_to((u32)registers->rax, (u32)registers->rcx);

	answer_in_loader(task);
	registers->rax = answer.words[EAX];
	registers->rbx = answer.words[EBX];
	registers->rcx = answer.words[ECX];
	registers->rdx = answer.words[EDX];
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
	emulate_cpuid(task);
	return TRAP_DONE;
}

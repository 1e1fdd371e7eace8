/* Patching a call site must change nothing that the code around it can see. */
#include <asm/prctl.h>
#include <cpuid.h>
#include <sys/platform/x86.h>
#include <x86intrin.h>

#include "tests/programs/check.h"

struct state {
	uint64_t red_zone[16];
	uint64_t general[16]; /* Only the first three are used. */
	char vectors[32][64];
};

/* Each calls getppid, unless it is given another number or a result. */
long site_ordinary(void);
long site_after_lookalike(long number, uint64_t *constant);
long site_with_branch_after(long result);
long site_with_branch_onto(long number);

/* Each loads a state, makes that many calls, and stores what is left of the state. */
typedef void hold_function(const struct state *before, struct state *after, int calls);
hold_function hold_xmm, hold_ymm, hold_zmm;

CASE(ordinary, .in_process = MOST_HOT_CALLS)
{
	pid_t parent = getppid();

	for (int i = 0; i < HOT_CALLS; i++)
		CHECK(site_ordinary() == parent);
}

CASE(lookalike_load)
{
	pid_t parent = getppid(), self = getpid();
	uint64_t constant;

	for (int i = 0; i < HOT_CALLS; i++) {
		CHECK(site_after_lookalike(SYS_getppid, &constant) == parent);
		CHECK(constant == ((uint64_t)SYS_getppid << 32 | 0xb8000000));
	}
	CHECK(site_after_lookalike(SYS_getpid, &constant) == self);
}

static void branch_when_hot(long (*site)(long), long argument, long result)
{
	pid_t parent = getppid();

	for (int i = 0; i < HOT_CALLS; i++)
		CHECK(site(0) == parent);
	CHECK(site(argument) == result && site(0) == parent);
}

CASE(branch_after, .in_process = MOST_HOT_CALLS)
{
	branch_when_hot(site_with_branch_after, -7, -7);
}

CASE(branch_onto)
{
	branch_when_hot(site_with_branch_onto, SYS_getpid, getpid());
}

static hold_function *holder;

static void disturb(int signal)
{
	static struct state zeros;

	holder(&zeros, &zeros, 1);
	count_signal(signal);
}

static void hold_under_signals(hold_function *hold, size_t count, size_t width)
{
	const struct state *before = (void *)make_pattern(sizeof(*before));

	holder = hold;
	handle(SIGALRM, disturb, 0);
	for (int round = 0; round < 10; round++) {
		alarm_once(50 + 100 * round);
		do {
			struct state after = { 0 };

			hold(before, &after, HOT_CALLS);
			CHECK(!memcmp(before->red_zone, after.red_zone, sizeof(after.red_zone)));
			CHECK(!memcmp(before->general, after.general, 3 * sizeof(uint64_t)));
			for (size_t i = 0; i < count; i++)
				CHECK(!memcmp(before->vectors[i], after.vectors[i], width));
		} while (signals_counted == round);
	}
}

CASE(registers_sse, .in_process = MOST_HOT_CALLS)
{
	hold_under_signals(hold_xmm, 16, 16);
}

CASE(registers_avx, .in_process = MOST_HOT_CALLS)
{
	if (!__builtin_cpu_supports("avx"))
		skip("this CPU has no AVX");
	hold_under_signals(hold_ymm, 16, 32);
}

CASE(registers_avx512, .in_process = MOST_HOT_CALLS)
{
	if (!__builtin_cpu_supports("avx512f"))
		skip("this CPU has no AVX-512");
	hold_under_signals(hold_zmm, 32, 64);
}

/* Its constant holds "mov $SYS_getppid, %eax; syscall; ret". */
#define DISGUISED 0xc3050f0000006eb8
uint64_t give_constant(void);
__asm__(".text; give_constant: .cfi_startproc; movabs $0xc3050f0000006eb8, %rax; ret; "
	".cfi_endproc");

static void unmask_the_call(void)
{
	char *code = (char *)give_constant;

	OK(mprotect(code - (uintptr_t)code % PAGE, 2 * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC));
	memset(code, 0x90, 2);
	CHECK(give_constant() == (uint64_t)getppid());
}

static void check_constant(void)
{
	CHECK(give_constant() == DISGUISED);
}

/* One process makes a site known where, in the others, there is none. */
CASE(false_known_site)
{
	expect_exit(start_child(unmask_the_call), 0);
	expect_exit(start_child(check_constant), 0);
	check_constant();
}

static void expect_loader_saw(unsigned index, unsigned leaf, unsigned subleaf)
{
	unsigned words[4] = { 0 };

	__get_cpuid_count(leaf, subleaf, &words[0], &words[1], &words[2], &words[3]);
	CHECK(!memcmp(__x86_get_cpuid_feature_leaf(index)->cpuid_array, words, sizeof(words)));
}

static void needs_cpuid_faulting(void)
{
	if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1))
		skip("this CPU cannot trap cpuid");
}

/* After the second exec, most of the loader's questions are answered by stubs. */
CASE(loaders_cpuid, .monitored_only = true, .needs = needs_cpuid_faulting)
{
	expect_loader_saw(CPUID_INDEX_1, 1, 0);
	expect_loader_saw(CPUID_INDEX_7, 7, 0);
	expect_loader_saw(CPUID_INDEX_D_ECX_1, 0xd, 1);
	expect_loader_saw(CPUID_INDEX_80000001, 0x80000001, 0);
	CHECK(!CPU_FEATURE_PRESENT(RDRAND));
	if (!getenv("AGAIN") && !setenv("AGAIN", "yes", true))
		OK(execl("/proc/self/exe", "sites", "loaders_cpuid", NULL));
}

static uint64_t earliest_count;

static void consume_count(void)
{
	CHECK(earliest_count);
	CONSUME(earliest_count);
}

/* The loader calls this while it relocates, before libc has made any call. */
__attribute__((used)) static void (*resolve(void))(void)
{
	earliest_count = __rdtsc();
	return consume_count;
}

static void use_earliest_count(void) __attribute__((ifunc("resolve")));

CASE(counter_in_resolver)
{
	use_earliest_count();
}

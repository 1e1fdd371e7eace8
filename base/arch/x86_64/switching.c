#include "base/switching.h"

#include <asm/prctl.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

/* With more, a process mostly wakes on an idle core, and there the setting only adds a write. */
#define CORES_MAX 2

static volatile sig_atomic_t traps;

static bool set_trap(bool on)
{
	traps = on;
	return !syscall(SYS_arch_prctl, ARCH_SET_CPUID, !on);
}

/* Lets a cpuid run again, untrapped. Any other SIGSEGV must kill, as if there were no handler. */
static void on_fault(int number, siginfo_t *info, void *context)
{
	const unsigned char *code = (void *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];

	(void)number;
	if (info->si_code == SI_KERNEL && code[0] == 0x0f && code[1] == 0xa2 && set_trap(false))
		return;
	/* A fault while its signal is blocked is fatal, and needs no call that a filter refuses. */
	__asm__ volatile("hlt");
}

static bool take_signal(void)
{
	struct sigaction before, ours = { .sa_sigaction = on_fault, .sa_flags = SA_SIGINFO };
	sigset_t blocked;

	return !sigprocmask(SIG_BLOCK, NULL, &blocked) && !sigismember(&blocked, SIGSEGV) &&
	       !sigaction(SIGSEGV, NULL, &before) && before.sa_handler == SIG_DFL &&
	       !sigaction(SIGSEGV, &ours, NULL);
}

static bool has_few_cores(void)
{
	cpu_set_t cores;

	return !sched_getaffinity(0, sizeof(cores), &cores) && CPU_COUNT(&cores) <= CORES_MAX;
}

void switching_match_variants(void)
{
	static bool tried, works;

	if (!tried)
		works = has_few_cores() && take_signal();
	tried = true;
	if (works && !traps)
		works = set_trap(true);
}

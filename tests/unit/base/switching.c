/* A process that has adopted the variants' setting must notice no other difference. */
#include "tests/unit/unit.h"

#ifdef __x86_64__
#include <asm/prctl.h>
#include <cpuid.h>
#include <sched.h>
#include <signal.h>
#include <stdbool.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "base/switching.h"

static bool traps(void)
{
	return !syscall(SYS_arch_prctl, ARCH_GET_CPUID, 0);
}

/* The body runs on one core, with the setting. A child that hangs dies of SIGALRM. */
static int status_of(bool (*body)(void))
{
	cpu_set_t one = { 0 };
	int status;

	if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1)) {
		print_message("this processor cannot trap cpuid\n");
		skip();
	}
	pid_t child = fork();

	if (!child) {
		CPU_SET(sched_getcpu(), &one);
		sched_setaffinity(0, sizeof(one), &one);
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		signal(SIGSEGV, SIG_DFL);
		alarm(20);
		switching_match_variants();
		_exit(!traps() || !body());
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return status & ~WCOREFLAG;
}

static bool ask_twice(void)
{
	bool answered = __get_cpuid_max(0, NULL) && !traps();

	switching_match_variants();
	return answered && traps() && __get_cpuid_max(0, NULL);
}

static bool fault(void)
{
	__asm__ volatile("hlt");
	return true;
}

static bool be_signalled(void)
{
	return !raise(SIGSEGV);
}

static void only_cpuid_is_forgiven(void **state)
{
	(void)state;
	assert_int_equal(status_of(ask_twice), 0);
	assert_int_equal(status_of(fault), SIGSEGV);
	assert_int_equal(status_of(be_signalled), SIGSEGV);
}
#else
static void only_cpuid_is_forgiven(void **state)
{
	(void)state;
	print_message("only x86-64 has cpuid\n");
	skip();
}
#endif

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(only_cpuid_is_forgiven) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

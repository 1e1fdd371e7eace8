/* A fault that no instruction caused must not let a handler run unwatched. */
#include "tests/programs/check.h"

static void differ_in_handler(int signal)
{
	(void)signal;
	mkdir(is_leader() ? "made-a" : "made-b", 0700);
	_exit(0);
}

CASE(queued_fault, .monitored_only = true, .kind = "argument")
{
	siginfo_t info = { .si_signo = SIGSEGV, .si_code = SEGV_MAPERR };

	handle(SIGSEGV, differ_in_handler, 0);
	OK(syscall(SYS_rt_tgsigqueueinfo, getpid(), gettid(), SIGSEGV, &info));
	take_effect();
}

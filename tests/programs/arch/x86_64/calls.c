/* The time-stamp counter, and code that the program makes itself. */
#include <x86intrin.h>

#include "tests/programs/check.h"

static void read_counter(void)
{
	unsigned int cpu;
	uint64_t counts[] = { __rdtsc(), __rdtscp(&cpu) };

	CHECK(counts[0] && counts[1]);
	CONSUME(counts);
	CONSUME(cpu);
}

CASE(rdtsc)
{
	read_counter();
}

/* A trapped rdtsc is a SIGSEGV, and the kernel resets the handler of a blocked fault. */
CASE(rdtsc_segv_blocked)
{
	struct sigaction action;
	sigset_t mask;

	handle(SIGSEGV, count_signal, 0);
	read_counter();
	mask_signal(SIG_BLOCK, SIGSEGV);
	read_counter();
	OK(sigaction(SIGSEGV, NULL, &action));
	OK(sigprocmask(SIG_BLOCK, NULL, &mask));
	CHECK(action.sa_handler == count_signal && sigismember(&mask, SIGSEGV) && !signals_counted);
}

static const unsigned char getpid_code[] = { 0xb8, SYS_getpid, 0, 0, 0, 0x0f, 0x05, 0xc3 };

static void run_getpid_code(void *code)
{
	CHECK(code != MAP_FAILED);
	for (int i = 0; i < 10; i++)
		CHECK(((pid_t(*)(void))code)() == getpid());
}

CASE(executable_memory)
{
	void *code = memcpy(map(PAGE, MAP_PRIVATE, -1), getpid_code, sizeof(getpid_code));

	OK(mprotect(code, PAGE, PROT_READ | PROT_EXEC));
	run_getpid_code(code);
}

CASE(executable_from_the_start)
{
	void *code = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	CHECK(code != MAP_FAILED);
	run_getpid_code(memcpy(code, getpid_code, sizeof(getpid_code)));
}

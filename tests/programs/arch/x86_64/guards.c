/* Ways around the monitor that only x86-64 has. */
#include <asm/prctl.h>
#include <cpuid.h>

#include "tests/programs/check.h"

#define I386_GETPID 20

static long getpid_by_int80(void)
{
	long result = I386_GETPID;

	__asm__ volatile("int $0x80" : "+a"(result) : : "r8", "r9", "r10", "r11", "memory");
	return (int)result;
}

static void skip_on_fault(int signal)
{
	(void)signal;
	skip("this kernel has no 32-bit entry point");
}

static void needs_int80(void)
{
	handle(SIGSEGV, skip_on_fault, 0);
	getpid_by_int80();
}

CASE(int80, .monitored_only = true, .needs = needs_int80)
{
	CHECK(getpid_by_int80() == -ENOSYS);
}

static void needs_cpuid_faulting(void)
{
	if (syscall(SYS_arch_prctl, ARCH_SET_CPUID, 1))
		skip("this CPU cannot trap cpuid");
}

CASE(cpuid_hides_rdrand, .monitored_only = true, .needs = needs_cpuid_faulting)
{
	unsigned int eax, ebx, ecx, edx;

	CHECK(__get_cpuid(1, &eax, &ebx, &ecx, &edx));
	CHECK(!(ecx & bit_RDRND));
	CHECK(edx & bit_SSE2);
	CHECK(!__get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) || !(ebx & bit_RDSEED));
}

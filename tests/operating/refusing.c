/* refusing CALL|cpuid ERRNO|kill PROGRAM [ARG]...: runs it under a filter that refuses one call. */
#include <err.h>
#include <seccomp.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* Spelled out, since only x86's headers have it. */
#define SET_CPUID 0x1012

static int add_rule(scmp_filter_ctx filter, const char *call, uint32_t action)
{
	if (!strcmp(call, "cpuid"))
		return seccomp_rule_add(filter, action, SCMP_SYS(arch_prctl), 1,
					SCMP_A0(SCMP_CMP_EQ, SET_CPUID, 0));
	return seccomp_rule_add(filter, action, seccomp_syscall_resolve_name(call), 0);
}

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 4)
		errx(2, "no program given");
	uint32_t action = strcmp(argv[2], "kill") != 0 ? SCMP_ACT_ERRNO(strtoul(argv[2], NULL, 10))
						       : SCMP_ACT_KILL_PROCESS;

	if (!filter || add_rule(filter, argv[1], action) || seccomp_load(filter))
		errx(2, "cannot install the filter");
	execvp(argv[3], argv + 3);
	err(2, "%s", argv[3]);
}

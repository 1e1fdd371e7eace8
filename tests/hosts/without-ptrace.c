/* without-ptrace PROGRAM [ARG]...: runs it under a filter like that of a hardened service. */
#include <err.h>
#include <errno.h>
#include <seccomp.h>
#include <unistd.h>

int main(int argc, char **argv)
{
	scmp_filter_ctx filter = seccomp_init(SCMP_ACT_ALLOW);

	if (argc < 2)
		errx(2, "no program given");
	if (!filter || seccomp_rule_add(filter, SCMP_ACT_ERRNO(EPERM), SCMP_SYS(ptrace), 0) ||
	    seccomp_load(filter))
		errx(2, "cannot install the filter");
	execvp(argv[1], argv + 1);
	err(2, "%s", argv[1]);
}

/* libc's own call sites, once they are patched. */
#include "tests/programs/check.h"

CASE(libc_wrappers, .in_process = 2 * MOST_HOT_CALLS)
{
	int fd = OK(open("/dev/urandom", O_RDONLY));
	char bytes[512];

	for (int i = 0; i < HOT_CALLS; i++)
		consume(bytes, OK(read(fd, bytes, sizeof(bytes))));
}

static void heat_syscall_wrapper(void)
{
	pid_t parent = getppid();

	for (int i = 0; i < HOT_CALLS; i++)
		CHECK(syscall(SYS_getppid) == parent);
}

CASE(hot_site_clones)
{
	heat_syscall_wrapper();
	pid_t child = (pid_t)OK(syscall(SYS_clone, SIGCHLD, 0, 0, 0, 0));

	heat_syscall_wrapper();
	if (!child)
		syscall(SYS_exit_group, 7);
	expect_exit(child, 7);
}

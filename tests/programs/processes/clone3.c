/* clone3. glibc's threads and posix_spawn use it too, where it has been built to. */
#include <linux/sched.h>

#include "tests/programs/check.h"

static void needs_clone3(void)
{
	if (syscall(SYS_clone3, NULL, 0) < 0 && errno == ENOSYS)
		skip("this kernel or sandbox has no clone3");
}

static pid_t start_with(struct clone_args *arguments, size_t size)
{
	pid_t child = (pid_t)OK(syscall(SYS_clone3, arguments, size));

	if (!child)
		_exit(7);
	return child;
}

CASE(clone3, .needs = needs_clone3)
{
	int pidfd = -1;
	pid_t noted = 0;
	siginfo_t info;
	struct clone_args with_tid = { .flags = CLONE_PARENT_SETTID,
				       .parent_tid = (uintptr_t)&noted,
				       .exit_signal = SIGCHLD };
	struct clone_args with_pidfd = { .flags = CLONE_PIDFD,
					 .pidfd = (uintptr_t)&pidfd,
					 .exit_signal = SIGCHLD };
	pid_t child = start_with(&with_tid, CLONE_ARGS_SIZE_VER0);

	CHECK(noted == child);
	expect_exit(child, 7);
	start_with(&with_pidfd, sizeof(with_pidfd));
	OK(waitid(P_PIDFD, (id_t)pidfd, &info, WEXITED));
	CHECK(info.si_status == 7);
}

CASE(clone3_is_denied_with_clone, .needs = needs_clone3, .monitored_only = true,
     .options = "--set calls.deny=clone")
{
	struct clone_args arguments = { .exit_signal = SIGCHLD };

	FAILS(syscall(SYS_clone3, &arguments, sizeof(arguments)), EPERM);
}

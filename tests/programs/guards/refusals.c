/* Calls that fail in every variant, because the monitor or the policy refuses them. */
#include <linux/io_uring.h>
#include <linux/sched.h>
#include <sys/ioctl.h>

#include "tests/programs/check.h"

CASE(denied_call, .monitored_only = true, .options = "--set calls.deny=mkdir")
{
	FAILS(mkdir("made", 0700), EPERM);
	FAILS(access("made", F_OK), ENOENT);
}

CASE(denied_exec, .monitored_only = true, .options = "--set calls.deny=execve")
{
	FAILS(execl("/bin/true", "true", NULL), EPERM);
}

CASE(unknown_ioctl, .notice = "0x0*7a5b")
{
	int fd = make_file("file", "");

	for (int i = 0; i < 50; i++)
		FAILS(ioctl(fd, 0x7a5b, 0), ENOTTY);
}

CASE(unknown_call)
{
	FAILS(syscall(9999), ENOSYS);
}

CASE(io_uring, .monitored_only = true, .notice = "io_uring_setup")
{
	struct io_uring_params parameters = { 0 };

	FAILS(syscall(SYS_io_uring_setup, 1, &parameters), ENOSYS);
}

CASE(rseq, .monitored_only = true)
{
	static _Alignas(32) char area[32];

	FAILS(syscall(SYS_rseq, area, sizeof(area), 0, 0), ENOSYS);
}

CASE(clone3_beyond_clone, .monitored_only = true)
{
	struct clone_args arguments = { .flags = CLONE_CLEAR_SIGHAND, .exit_signal = SIGCHLD };

	FAILS(syscall(SYS_clone3, &arguments, sizeof(arguments)), ENOSYS);
}

/* Variants that differ in exactly one way, under the default policy. */
#include <sys/uio.h>

#include "tests/programs/divergence/odd.h"

ODD_CASE(call, .kind = "call")
{
	OK(is_odd() ? unlink("pending") : mkdir("made", 0700));
	take_effect();
}

ODD_CASE(flag, .kind = "argument")
{
	OK(open("made", O_WRONLY | O_CREAT | (is_odd() ? O_APPEND : 0), 0600));
	take_effect();
}

ODD_CASE(path, .kind = "argument")
{
	differ_in_path();
	take_effect();
}

ODD_CASE(extra_call, .kind = "call")
{
	if (is_odd())
		OK(mkdir("made", 0700));
	take_effect();
}

ODD_CASE(extra_replicated_call, .kind = "call")
{
	for (int i = is_odd() ? -1 : 0; i < HOT_CALLS; i++)
		getppid();
	take_effect();
}

ODD_CASE(write_small, .kind = "data")
{
	differ_in_last_byte(16);
	take_effect();
}

ODD_CASE(write_100k, .kind = "data")
{
	differ_in_last_byte(KIBIBYTES(100));
	take_effect();
}

ODD_CASE(write_4m, .kind = "data")
{
	differ_in_last_byte(MEBIBYTES(4));
	take_effect();
}

ODD_CASE(write_hot, .kind = "data")
{
	for (int i = 0; i < HOT_CALLS; i++)
		CONSUME(i);
	consume(is_odd() ? "b" : "a", 1);
	take_effect();
}

/* Both the count and the bytes differ, so either kind describes it. */
ODD_CASE(write_shorter, .kind = "argument|data")
{
	put(make_file("data", ""), is_odd() ? "same star" : "same start");
	take_effect();
}

ODD_CASE(writev, .kind = "data")
{
	struct iovec parts[] = { { make_pattern(1000), 1000 }, { is_odd() ? "b" : "a", 1 } };

	CHECK(writev(make_file("data", ""), parts, 2) == 1001);
	take_effect();
}

ODD_CASE(exec_argument, .kind = "argument")
{
	OK(execl("/bin/mv", "mv", "pending", is_odd() ? "affect" : "effect", NULL));
}

ODD_CASE(exec_path, .kind = "argument")
{
	OK(execl(is_odd() ? "/bin/cp" : "/bin/mv", "mv", "pending", "effect", NULL));
}

ODD_CASE(exec_environment, .kind = "argument")
{
	char *environment[] = { is_odd() ? "NAME=b" : "NAME=a", NULL };

	OK(execle("/bin/mv", "mv", "pending", "effect", NULL, environment));
}

ODD_CASE(exit_status, .kind = "argument")
{
	_exit(is_odd() ? 3 : 0);
}

ODD_CASE(crash, .kind = "signal")
{
	if (is_odd())
		crash();
	take_effect();
}

ODD_CASE(endless_loop, .kind = "timeout", .options = "--set failure.timeout=1s")
{
	if (is_odd())
		spin_forever();
	take_effect();
}

ODD_CASE(in_child, .kind = "argument")
{
	expect_exit(start_child(differ_in_path), 0);
	take_effect();
}

static void *differ_in_thread(void *unused)
{
	differ_in_path();
	return unused;
}

ODD_CASE(in_thread, .kind = "argument")
{
	join_thread(start_thread(differ_in_thread, NULL));
	take_effect();
}

static void differ_in_handler(int signal)
{
	(void)signal;
	differ_in_path();
}

ODD_CASE(in_handler, .kind = "argument")
{
	handle(SIGUSR1, differ_in_handler, 0);
	OK(raise(SIGUSR1));
	take_effect();
}

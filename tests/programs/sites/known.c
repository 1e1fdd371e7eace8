/* A new process is patched at the sites that earlier ones have used. */
#include <sys/utsname.h>
#include <time.h>

#include "tests/programs/check.h"

#define CHILDREN 20
#define CALLS_OF_EACH 6

static void use_sites(void)
{
	struct utsname names;
	long answers[CALLS_OF_EACH] = { getppid(), getuid(),   getgid(),
					getegid(), time(NULL), uname(&names) };

	CONSUME(answers);
}

/* Otherwise the monitor would carry all six calls of each child. */
CASE(known_after_fork, .counters = ".calls.traced < 20 * 4")
{
	for (int i = 0; i < CHILDREN; i++)
		expect_exit(start_child(use_sites), 0);
}

/* Otherwise it would carry those six too, beside about four of the loader and libc. */
CASE(known_after_exec, .counters = ".calls.traced < 20 * 7")
{
	const char *left = getenv("EXECS_LEFT") ?: "....................";

	use_sites();
	if (*left) {
		OK(setenv("EXECS_LEFT", left + 1, true));
		OK(execl("/proc/self/exe", "sites", "known_after_exec", NULL));
	}
}

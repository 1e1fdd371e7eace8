/* Calls whose input depends on its own fields, and calls of recent kernels. None sets the clock. */
#include <linux/openat2.h>
#include <sys/resource.h>
#include <sys/timex.h>
#include <time.h>

#include "tests/programs/calls/residue.h"

#define NUMBER_CACHESTAT 451
#define NUMBER_FCHMODAT2 452
#define COMMAND_DUPFD_QUERY 1027

static long open_by(const char *path, struct open_how how)
{
	return syscall(SYS_openat2, AT_FDCWD, path, &how, sizeof(how));
}

CASE(read_the_clock_discipline)
{
	struct timex state;

	SOIL(state);
	state.modes = 0;
	if (syscall(SYS_adjtimex, &state) < 0 && errno == EPERM && !is_leader())
		skip("a filter on this host refuses adjtimex");
	CONSUME(state.offset);
	CONSUME(state.time);
	CONSUME(state.tai);
	expect_own(&state, offsetof(struct timex, tai) + sizeof(state.tai), sizeof(state));
	SOIL(state);
	state.modes = ADJ_OFFSET_SS_READ;
	OK(clock_adjtime(CLOCK_REALTIME, &state));
	CONSUME(state.offset);
}

CASE(openat2)
{
	int fd = (int)OK(open_by("file", (struct open_how){ O_RDWR | O_CREAT, 0600, 0 }));

	put(fd, "text");
	expect_text((int)OK(open_by("file", (struct open_how){ .resolve = RESOLVE_BENEATH })),
		    "text");
	OK(symlink("file", "link"));
	FAILS(open_by("link", (struct open_how){ .resolve = RESOLVE_NO_SYMLINKS }), ELOOP);
	FAILS(open_by("..", (struct open_how){ .resolve = RESOLVE_BENEATH }), EXDEV);
}

CASE(openat2_spares_own_memory, .monitored_only = true, .notice = "/proc/PID/mem")
{
	FAILS(open_by("/proc/self/mem", (struct open_how){ .flags = O_RDWR }), EACCES);
}

CASE(set_scheduling_attributes)
{
	uint32_t words[32];

	SOIL(words);
	OK(syscall(SYS_sched_getattr, 0, words, 48, 0));
	words[4] = 19; /* The nice value. */
	OK(syscall(SYS_sched_setattr, 0, words, 0));
	CHECK(getpriority(PRIO_PROCESS, 0) == 19);
	words[0] = 56; /* Now with two clamps, which no flag asks for. */
	OK(syscall(SYS_sched_setattr, 0, words, 0));
}

CASE(fchmodat2)
{
	struct stat status;
	int fd = make_file("file", "");

	if (syscall(NUMBER_FCHMODAT2, fd, "", 0640, AT_EMPTY_PATH) && errno == ENOSYS &&
	    !is_leader())
		skip("fchmodat2 needs Linux 6.6");
	OK(fstat(fd, &status));
	CHECK((status.st_mode & 0777) == 0640);
}

/* The runner compares the output with the native run's, whether or not the kernel has these. */
CASE(queries_of_recent_kernels)
{
	int fd = make_file("file", "text");
	uint64_t range[2] = { 0 }, pages[5];

	SOIL(pages);
	printf("%d\n", fcntl(fd, COMMAND_DUPFD_QUERY, OK(dup(fd))));
	if (syscall(NUMBER_CACHESTAT, fd, range, pages, 0))
		return;
	puts("counted");
	CONSUME(pages);
}

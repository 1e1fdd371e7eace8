/* Process groups, job control, and death at any point. */
#include <sched.h>

#include "tests/programs/check.h"

static struct channel started;
static void (*activity)(void);

static void announce_and_act(void)
{
	put(started.out, "!");
	activity();
}

static pid_t start_activity(void (*run)(void))
{
	started = make_pipe();
	activity = run;
	pid_t child = start_child(announce_and_act);

	expect_text(started.in, "!");
	return child;
}

/* The delays vary where the signal lands; the outcome must be the same wherever that is. */
static void kill_during(void (*run)(void), int signal)
{
	for (int delay = 0; delay < 10; delay += 2) {
		pid_t child = start_activity(run);

		nap(delay);
		OK(kill(child, signal));
		expect_death(child, signal);
	}
}

static void write_forever(void)
{
	for (unsigned int i = 0;; i++)
		CONSUME(i);
}

static void create_forever(void)
{
	for (;;)
		OK(close(make_file("file", "")));
}

CASE(kill_sleeping)
{
	kill_during(sleep_forever, SIGKILL);
}

CASE(kill_spinning)
{
	kill_during(spin_forever, SIGKILL);
}

CASE(kill_writing)
{
	kill_during(write_forever, SIGKILL);
}

CASE(kill_in_lockstep)
{
	kill_during(create_forever, SIGKILL);
}

CASE(terminate_spinning)
{
	kill_during(spin_forever, SIGTERM);
}

CASE(terminate_writing)
{
	kill_during(write_forever, SIGTERM);
}

CASE(terminate_in_lockstep)
{
	kill_during(create_forever, SIGTERM);
}

CASE(kill_newborn)
{
	for (int i = 0; i < 10; i++) {
		pid_t child = start_child(sleep_forever);

		OK(kill(child, SIGKILL));
		expect_death(child, SIGKILL);
	}
}

static void exec_sleep(void)
{
	OK(execl("/bin/sleep", "sleep", "600", NULL));
}

CASE(kill_during_exec)
{
	kill_during(exec_sleep, SIGKILL);
}

CASE(kill_self, .status = 128 + SIGKILL)
{
	OK(kill(getpid(), SIGKILL));
}

CASE(child_crashes)
{
	expect_death(start_child(crash), SIGSEGV);
}

CASE(process_group)
{
	pid_t first = start_child(sleep_forever), second = start_child(sleep_forever);
	int status;

	OK(setpgid(first, first));
	OK(setpgid(second, first));
	CHECK(getpgid(second) == first && getpgrp() != first);
	OK(kill(-first, SIGTERM));
	for (int i = 0; i < 2; i++)
		CHECK(waitpid(-first, &status, 0) > 0 && status == SIGTERM);
	FAILS(kill(-first, 0), ESRCH);
}

static void stop_and_continue(void (*run)(void), int signal)
{
	pid_t child = start_activity(run);
	int status;

	/* A group of its own is not orphaned, so the terminal's stop signals apply to it. */
	OK(setpgid(child, child));
	for (int i = 0; i < 3; i++) {
		OK(kill(child, signal));
		CHECK(waitpid(child, &status, WUNTRACED) == child && status == W_STOPCODE(signal));
		OK(kill(child, SIGCONT));
		CHECK(waitpid(child, &status, WCONTINUED) == child && WIFCONTINUED(status));
	}
	OK(kill(child, SIGTERM));
	expect_death(child, SIGTERM);
}

CASE(stop_sleeping)
{
	handle(SIGTSTP, SIG_DFL, 0);
	stop_and_continue(sleep_forever, SIGTSTP);
}

CASE(stop_writing)
{
	stop_and_continue(write_forever, SIGSTOP);
}

static void stop_self(void)
{
	OK(raise(SIGSTOP));
}

CASE(kill_stopped)
{
	pid_t child = start_child(stop_self);
	int status;

	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
}

static void needs_namespaces(void)
{
	pid_t child = (pid_t)syscall(SYS_clone, CLONE_NEWNET | CLONE_NEWUTS | SIGCHLD, 0, 0, 0, 0);

	if (!child)
		_exit(0);
	if (child < 0)
		skip("this process may not make namespaces");
	waitpid(child, NULL, 0);
}

static bool shares_namespace(pid_t other, const char *kind)
{
	struct stat own, others;
	char path[64];

	snprintf(path, sizeof(path), "/proc/self/ns/%s", kind);
	OK(stat(path, &own));
	snprintf(path, sizeof(path), "/proc/%d/ns/%s", other, kind);
	OK(stat(path, &others));
	return own.st_ino == others.st_ino;
}

CASE(own_network_and_host_name, .needs = needs_namespaces)
{
	pid_t child = OK(syscall(SYS_clone, CLONE_NEWNET | CLONE_NEWUTS | SIGCHLD, 0, 0, 0, 0));

	if (!child) {
		CHECK(!shares_namespace(getppid(), "net") && !shares_namespace(getppid(), "uts"));
		CHECK(shares_namespace(getppid(), "ipc"));
		_exit(0);
	}
	expect_exit(child, 0);
}

CASE(no_namespaces, .monitored_only = true, .notice = "clone with flags")
{
	FAILS(syscall(SYS_clone, CLONE_NEWUSER | SIGCHLD, 0, 0, 0, 0), EINVAL);
}

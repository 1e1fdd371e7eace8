/* Running other programs, and changing what a process may do. */
#include <grp.h>
#include <spawn.h>
#include <sys/mman.h>
#include <sys/prctl.h>

#include "tests/programs/check.h"

#define NOBODY 65534

static void exec_shell(const char *command)
{
	OK(execl("/bin/sh", "sh", "-c", command, NULL));
}

CASE(exec, .status = 7)
{
	int fd = make_file("file", "inherited\n");

	OK(dup2(fd, 8));
	OK(dup3(fd, 9, O_CLOEXEC));
	exec_shell("cat <&8; test -e /proc/self/fd/9 || exit 7");
}

CASE(exec_script, .status = 7)
{
	int fd = make_file("script", "#!/bin/sh -e\necho \"$0\" \"$@\" $-\nexit 7\n");

	OK(fchmod(fd, 0700));
	OK(close(fd));
	OK(execl("./script", "ignored", "one", "two words", NULL));
}

CASE(exec_empty_environment)
{
	OK(execle("/usr/bin/env", "env", NULL, (char *[]){ NULL }));
}

CASE(exec_descriptor)
{
	int fd = OK(open("/bin/echo", O_RDONLY | O_CLOEXEC));

	OK(fexecve(fd, (char *[]){ "echo", "text", NULL }, environ));
}

CASE(exec_self)
{
	OK(execl("/proc/self/exe", "processes", "--list", NULL));
}

CASE(exec_keeps_signals)
{
	handle(SIGUSR1, SIG_IGN, 0);
	mask_signal(SIG_BLOCK, SIGUSR2);
	OK(raise(SIGUSR2));
	OK(execl("/usr/bin/env", "env", "--list-signal-handling", "true", NULL));
}

static void *exec_in_thread(void *command)
{
	exec_shell(command);
	return NULL;
}

CASE(exec_from_thread, .status = 7)
{
	static char command[64];

	OK(snprintf(command, sizeof(command), "test $$ = %d && exit 7", getpid()));
	start_thread(exec_in_thread, command);
	sleep_forever();
}

CASE(vfork_exec)
{
	pid_t child = vfork();

	if (!child)
		exec_shell("exit 7");
	expect_exit(child, 7);
}

CASE(spawn)
{
	struct channel pipe = make_pipe();
	char *arguments[] = { "echo", "text", NULL };
	posix_spawn_file_actions_t actions;
	pid_t child;

	CHECK(posix_spawn_file_actions_init(&actions) == 0);
	CHECK(posix_spawn_file_actions_adddup2(&actions, pipe.out, STDOUT_FILENO) == 0);
	CHECK(posix_spawn_file_actions_addclose(&actions, pipe.in) == 0);
	CHECK(posix_spawnp(&child, "echo", &actions, NULL, arguments, environ) == 0);
	expect_exit(child, 0);
	expect_text(pipe.in, "text\n");
	puts("the parent's output is where it was");
}

CASE(spawn_fails)
{
	char *arguments[] = { "missing", NULL };

	CHECK(posix_spawn(NULL, "./missing", NULL, NULL, arguments, environ) == ENOENT);
	FAILS(wait(NULL), ECHILD);
}

CASE(system)
{
	CHECK(system("echo text | cat; exit 7") == W_EXITCODE(7, 0));
}

static void read_in_jail(void)
{
	expect_file("/file", "jailed");
	CHECK(!strcmp(map(PAGE, MAP_PRIVATE, OK(open("/file", O_RDWR))), "jailed"));
	FAILS(access("/proc/self", F_OK), ENOENT);
}

CASE(chroot, .needs = needs_root)
{
	make_file("file", "jailed");
	OK(chroot("."));
	OK(chdir("/"));
	read_in_jail();
	expect_exit(start_child(read_in_jail), 0);
}

static void expect_nobody(void)
{
	CHECK(getuid() == NOBODY && getegid() == NOBODY && getgroups(0, NULL) == 0);
	FAILS(setuid(0), EPERM);
	FAILS(open("file", O_WRONLY), EACCES);
}

CASE(drop_privileges, .needs = needs_root)
{
	int fd = make_file("file", "text");

	OK(setgroups(0, NULL));
	OK(setgid(NOBODY));
	OK(setuid(NOBODY));
	expect_nobody();
	expect_exit(start_child(expect_nobody), 0);
	expect_text(fd, "text");
	OK(execl("/usr/bin/id", "id", "-u", NULL));
}

CASE(map_after_dropping_privileges, .needs = needs_root)
{
	int fd = make_file("file", "text");

	OK(setuid(NOBODY));
	char *text = mmap(NULL, 4, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	CHECK(text != MAP_FAILED);
	text[0] = 'n';
	OK(munmap(text, 4));
	expect_text(fd, "next");
}

CASE(not_dumpable)
{
	OK(prctl(PR_SET_DUMPABLE, 0));
	CHECK(prctl(PR_GET_DUMPABLE) == 0);
	expect_text(make_file("file", "text"), "text");
}

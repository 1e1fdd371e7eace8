/*
 * As PID 1 or a subreaper, the program would inherit its own monitor as a child, and its exit could
 * take the monitor with it. So there dmvx-run stays, as the parent of both.
 */
#include <errno.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "monitor/run/internal.h"

/* Natively PID 1 cannot be ended by its own signal either, so a shell's number stands for it. */
static void reap_orphans(pid_t program)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		if (pid == program)
			_exit(WIFEXITED(status) ? WEXITSTATUS(status) : 128 + WTERMSIG(status));
}

void parent_stay_if_reaper(void)
{
	int subreaper = 0;
	sigset_t all, before;
	siginfo_t info;

	prctl(PR_GET_CHILD_SUBREAPER, &subreaper, 0, 0, 0);
	if (getpid() != 1 && !subreaper)
		return;
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);
	sighandler_t on_child = signal(SIGCHLD, SIG_DFL);
	pid_t program = fork();

	if (program < 0) {
		complain("cannot start the program: %s", strerror(errno));
		_exit(STATUS_CANNOT_START);
	}
	if (!program) {
		signal(SIGCHLD, on_child);
		sigprocmask(SIG_SETMASK, &before, NULL);
		return;
	}
	close_range(0, ~0U, 0);
	for (;;) {
		int number = sigwaitinfo(&all, &info);

		/* A terminal's signals have gone to the program as well. */
		if (number == SIGCHLD)
			reap_orphans(program);
		else if (number > 0 && info.si_code != SI_KERNEL)
			kill(program, number);
	}
}

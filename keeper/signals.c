/* Signals for dmvx-run go on to the program's main process. */
#include <sys/signalfd.h>
#include <sys/wait.h>

#include "keeper/internal.h"

/* Many programs bind first, and set their handlers after that. */
#define SETTLING_SECONDS 1.0

static sigset_t inherited_mask, delayed;
static sighandler_t inherited_on_child;

static void reap(void)
{
	int status;

	for (pid_t pid; (pid = waitpid(-1, &status, WNOHANG)) > 0;)
		if (!redial_child_ended(pid, status))
			generation_child_ended(pid, status);
}

/* One that was ignored from the start, as in a shell's background job, asks nothing. */
static bool asks_to_end(int number)
{
	struct sigaction action;

	return (number == SIGTERM || number == SIGINT || number == SIGQUIT) &&
	       !sigaction(number, NULL, &action) && action.sa_handler != SIG_IGN;
}

/* A terminal signals its whole foreground group, but of a hang-up only the session's leader. */
static bool has_reached_program(const struct signalfd_siginfo *info)
{
	return info->ssi_code == SI_KERNEL && getpgid(keeper.main) == getpgrp() &&
	       (info->ssi_signo == SIGINT || info->ssi_signo == SIGQUIT ||
		info->ssi_signo == SIGWINCH ||
		(info->ssi_signo == SIGHUP && getsid(0) != getpid()));
}

static void pass_on(const struct signalfd_siginfo *info)
{
	int number = (int)info->ssi_signo;
	bool ends = asks_to_end(number);

	if (ends) {
		keeper.asked_to_end = number;
		generation_interrupt();
	}
	/* A program that is still starting has no handlers, and a reload would end it. */
	if (keeper.recovering && !ends)
		sigaddset(&delayed, number);
	else if (!keeper.main || has_reached_program(info))
		return;
	else if (info->ssi_code == SI_QUEUE)
		sigqueue(keeper.main, number, (union sigval){ .sival_ptr = (void *)info->ssi_ptr });
	else
		kill(keeper.main, number);
}

static void on_signal(struct ev_loop *loop, ev_io *io, int events)
{
	struct signalfd_siginfo info;

	(void)loop, (void)events;
	if (read(io->fd, &info, sizeof(info)) != sizeof(info))
		return;
	/* Our own SIGPIPE, and what the program sends to its group or its parent, stay here. */
	if (info.ssi_signo == SIGCHLD)
		reap();
	else if ((pid_t)info.ssi_pid != getpid() && !processes_include((pid_t)info.ssi_pid))
		pass_on(&info);
}

/* Job control stops us with the program, since the shell waits for us. */
void signals_start(void)
{
	static ev_io watcher;
	sigset_t taken;

	sigfillset(&taken);
	sigdelset(&taken, SIGTSTP);
	sigdelset(&taken, SIGTTIN);
	sigdelset(&taken, SIGTTOU);
	sigprocmask(SIG_BLOCK, &taken, &inherited_mask);
	inherited_on_child = signal(SIGCHLD, SIG_DFL);
	ev_io_init(&watcher, on_signal, signalfd(-1, &taken, SFD_NONBLOCK | SFD_CLOEXEC), EV_READ);
	ev_io_start(keeper.loop, &watcher);
}

void signals_restore(void)
{
	signal(SIGCHLD, inherited_on_child);
	sigprocmask(SIG_SETMASK, &inherited_mask, NULL);
}

static void send_delayed(void)
{
	for (int number = 1; number < NSIG && keeper.main && !keeper.recovering; number++) {
		if (sigismember(&delayed, number) == 1)
			kill(keeper.main, number);
		sigdelset(&delayed, number);
	}
}

void signals_send_delayed(void)
{
	static ev_timer timer;

	keeper_after(&timer, SETTLING_SECONDS, send_delayed);
}

/* Signals that arrive while the program waits, in a call or in a loop. */
#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/select.h>
#include <sys/signalfd.h>
#include <time.h>

#include "tests/programs/check.h"

static struct channel channel;

static void write_at_third(int signal)
{
	count_signal(signal);
	if (signals_counted == 3)
		put(channel.out, "!");
}

CASE(restart)
{
	channel = make_pipe();
	handle(SIGALRM, write_at_third, SA_RESTART);
	start_ticking();
	expect_text(channel.in, "!");
	stop_ticking();
	CHECK(signals_counted >= 3);
}

CASE(interrupt_read)
{
	int fd = make_pipe().in;
	char byte;

	handle(SIGALRM, count_signal, 0);
	start_ticking();
	for (int round = 1; round <= 3; round++) {
		FAILS(read(fd, &byte, 1), EINTR);
		CHECK(signals_counted >= round);
	}
	stop_ticking();
}

CASE(interrupt_despite_restart)
{
	struct timespec left = { 0 };
	struct epoll_event event;

	handle(SIGALRM, count_signal, SA_RESTART);
	start_ticking();
	FAILS(nanosleep(&(struct timespec){ .tv_sec = 600 }, &left), EINTR);
	FAILS(poll(NULL, 0, -1), EINTR);
	FAILS(epoll_wait(OK(epoll_create1(0)), &event, 1, -1), EINTR);
	FAILS(pause(), EINTR);
	stop_ticking();
	CHECK(left.tv_sec > 0 && left.tv_sec <= 600);
	CONSUME(left);
}

CASE(interrupt_partial_write)
{
	int fd = make_pipe().out;

	handle(SIGALRM, count_signal, SA_RESTART);
	start_ticking();
	CHECK(write(fd, make_pattern(MEBIBYTES(2)), MEBIBYTES(2)) == fcntl(fd, F_GETPIPE_SZ));
	stop_ticking();
}

/* A traced task is woken even by a signal that it ignores. */
CASE(ignored_during_waits)
{
	struct epoll_event event;

	handle(SIGALRM, SIG_IGN, 0);
	start_ticking();
	CHECK(epoll_wait(OK(epoll_create1(0)), &event, 1, 70) == 0);
	CHECK(poll(NULL, 0, 70) == 0);
	nap(70);
	stop_ticking();
}

/* The call must let in a pending signal, and block it again on its return. */
static void expect_unmasking(int (*wait)(const sigset_t *mask))
{
	sigset_t mask;

	handle(SIGUSR1, count_signal, SA_RESTART);
	mask_signal(SIG_BLOCK, SIGUSR1);
	for (int round = 0; round < 5; round++) {
		OK(raise(SIGUSR1));
		CHECK(signals_counted == round);
		mask = only_signal(SIGUSR2);
		FAILS(wait(&mask), EINTR);
		CHECK(signals_counted == round + 1);
		OK(sigprocmask(SIG_BLOCK, NULL, &mask));
		CHECK(sigismember(&mask, SIGUSR1) && !sigismember(&mask, SIGUSR2));
	}
}

static int wait_in_ppoll(const sigset_t *mask)
{
	return ppoll(NULL, 0, NULL, mask);
}

static int wait_in_pselect(const sigset_t *mask)
{
	return pselect(0, NULL, NULL, NULL, NULL, mask);
}

static int wait_in_epoll(const sigset_t *mask)
{
	return epoll_pwait(OK(epoll_create1(0)), &(struct epoll_event){ 0 }, 1, -1, mask);
}

CASE(sigsuspend_mask)
{
	expect_unmasking(sigsuspend);
}

CASE(ppoll_mask)
{
	expect_unmasking(wait_in_ppoll);
}

CASE(pselect_mask)
{
	expect_unmasking(wait_in_pselect);
}

CASE(epoll_pwait_mask)
{
	expect_unmasking(wait_in_epoll);
}

CASE(signalfd)
{
	sigset_t set = only_signal(SIGUSR1);
	int fd = OK(signalfd(-1, &set, 0));
	struct signalfd_siginfo info;

	mask_signal(SIG_BLOCK, SIGUSR1);
	OK(kill(getpid(), SIGUSR1));
	CHECK(read(fd, &info, sizeof(info)) == sizeof(info));
	CHECK(info.ssi_signo == SIGUSR1 && (pid_t)info.ssi_pid == getpid());
	/* This would be fatal to a variant in which the signal was still pending. */
	mask_signal(SIG_UNBLOCK, SIGUSR1);
}

CASE(sigwait)
{
	sigset_t set = only_signal(SIGALRM);
	siginfo_t info;

	mask_signal(SIG_BLOCK, SIGALRM);
	FAILS(sigtimedwait(&set, &info, &(struct timespec){ .tv_nsec = 1000 }), EAGAIN);
	alarm_once(5000);
	CHECK(sigwaitinfo(&set, &info) == SIGALRM && info.si_code == SI_KERNEL);
	mask_signal(SIG_UNBLOCK, SIGALRM);
}

static void expect_own_pointer(int signal, siginfo_t *info, void *context)
{
	CHECK(context && info->si_code == SI_TIMER && info->si_value.sival_ptr == &channel);
	count_signal(signal);
}

CASE(posix_timer)
{
	struct sigevent event = { .sigev_value.sival_ptr = &channel, .sigev_signo = SIGUSR1 };
	timer_t timer;

	handle_with_info(SIGUSR1, expect_own_pointer, 0);
	mask_signal(SIG_BLOCK, SIGUSR1);
	OK(timer_create(CLOCK_MONOTONIC, &event, &timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 1000000 }, NULL));
	FAILS(sigsuspend(&(sigset_t){ 0 }), EINTR);
	CHECK(signals_counted == 1 && timer_getoverrun(timer) == 0);
	OK(timer_delete(timer));
}

/* The number of steps before each signal is written out, so it must be equal in all variants. */
static void step_until_signals(void (*step)(void))
{
	handle(SIGALRM, count_signal, 0);
	for (int round = 0; round < 10; round++) {
		long steps = 0;

		alarm_once(2000);
		for (; signals_counted == round; steps++)
			step();
		CONSUME(steps);
	}
}

static void yield(void)
{
	OK(sched_yield());
}

static void read_clock(void)
{
	CHECK(monotonic_nanoseconds() > 0);
}

static void create_file(void)
{
	OK(close(make_file("file", "text")));
}

CASE(spin_on_yield)
{
	step_until_signals(yield);
}

CASE(spin_on_clock)
{
	step_until_signals(read_clock);
}

CASE(during_lockstep_calls)
{
	step_until_signals(create_file);
}

CASE(spin_on_nothing)
{
	handle(SIGALRM, count_signal, 0);
	alarm_once(10000);
	while (!signals_counted)
		;
	CHECK(signals_counted == 1);
}

/* Delivery to handlers: masks, siginfo, queues, stacks and faults. */
#include <setjmp.h>

#include "tests/programs/check.h"

static siginfo_t last;
static sigjmp_buf escape;

static void remember(int signal, siginfo_t *info, void *context)
{
	CHECK(context && info->si_signo == signal);
	last = *info;
	count_signal(signal);
}

CASE(handler)
{
	handle(SIGUSR1, count_signal, 0);
	for (int sent = 1; sent <= 20; sent++) {
		OK(sent % 2 ? raise(SIGUSR1) : kill(getpid(), SIGUSR1));
		CHECK(signals_counted == sent);
	}
}

CASE(mask)
{
	sigset_t pending;

	handle(SIGUSR1, count_signal, 0);
	for (int round = 0; round < 10; round++) {
		mask_signal(SIG_BLOCK, SIGUSR1);
		OK(raise(SIGUSR1));
		OK(raise(SIGUSR1));
		OK(sigpending(&pending));
		CHECK(sigismember(&pending, SIGUSR1) && signals_counted == round);
		mask_signal(SIG_UNBLOCK, SIGUSR1);
		CHECK(signals_counted == round + 1);
	}
}

static void raise_inside(int signal)
{
	sigset_t mask;

	OK(sigprocmask(SIG_BLOCK, NULL, &mask));
	CHECK(sigismember(&mask, signal));
	OK(raise(SIGUSR2));
	CHECK(signals_counted == 1);
}

CASE(nested)
{
	handle(SIGUSR1, raise_inside, 0);
	handle(SIGUSR2, count_signal, 0);
	OK(raise(SIGUSR1));
	CHECK(signals_counted == 1);
}

CASE(reset_handler, .status = 128 + SIGUSR1)
{
	handle(SIGUSR1, count_signal, (int)SA_RESETHAND);
	OK(raise(SIGUSR1));
	CHECK(signals_counted == 1);
	OK(raise(SIGUSR1));
}

static void signal_parent(void)
{
	OK(kill(getppid(), SIGUSR1));
}

CASE(siginfo)
{
	handle_with_info(SIGUSR1, remember, SA_RESTART);
	pid_t child = start_child(signal_parent);

	expect_exit(child, 0);
	CHECK(last.si_code == SI_USER && last.si_pid == child && last.si_uid == getuid());
}

static void expect_in_order(int signal, siginfo_t *info, void *context)
{
	CHECK(info->si_code == SI_QUEUE && info->si_value.sival_int == signals_counted);
	remember(signal, info, context);
}

CASE(realtime_queue)
{
	union sigval value = { .sival_ptr = NULL };

	handle_with_info(SIGRTMIN, expect_in_order, 0);
	mask_signal(SIG_BLOCK, SIGRTMIN);
	for (; value.sival_int < 20; value.sival_int++)
		OK(sigqueue(getpid(), SIGRTMIN, value));
	mask_signal(SIG_UNBLOCK, SIGRTMIN);
	CHECK(signals_counted == 20);
}

static stack_t alternate;

static void use_alternate_stack(void)
{
	alternate.ss_size = KIBIBYTES(64);
	alternate.ss_sp = map(alternate.ss_size, MAP_PRIVATE, -1);
	OK(sigaltstack(&alternate, NULL));
}

static void expect_alternate_stack(int signal)
{
	stack_t now;

	CHECK((uintptr_t)&now - (uintptr_t)alternate.ss_sp < alternate.ss_size);
	OK(sigaltstack(NULL, &now));
	CHECK(now.ss_flags == SS_ONSTACK && now.ss_sp == alternate.ss_sp);
	count_signal(signal);
}

CASE(alternate_stack)
{
	use_alternate_stack();
	handle(SIGUSR1, expect_alternate_stack, SA_ONSTACK);
	OK(raise(SIGUSR1));
	CHECK(signals_counted == 1);
}

static void jump_out(int signal)
{
	count_signal(signal);
	siglongjmp(escape, 1);
}

CASE(siglongjmp)
{
	static int fd;

	fd = make_pipe().in;
	handle(SIGALRM, jump_out, 0);
	while (signals_counted < 10) {
		if (!sigsetjmp(escape, 1)) {
			alarm_once(2000);
			expect_text(fd, "nothing comes");
		}
	}
	expect_text(make_file("file", "text"), "text");
}

static void unprotect(int signal, siginfo_t *info, void *context)
{
	remember(signal, info, context);
	OK(mprotect(info->si_addr, PAGE, PROT_READ | PROT_WRITE));
}

CASE(fault_resumed)
{
	volatile char *page = map(PAGE, MAP_PRIVATE, -1);

	handle_with_info(SIGSEGV, unprotect, 0);
	for (char round = 1; round <= 5; round++) {
		OK(mprotect((void *)page, PAGE, PROT_READ));
		*page = round;
		CHECK(signals_counted == round && *page == round);
	}
	CHECK(last.si_addr == page && last.si_code == SEGV_ACCERR);
}

CASE(fault_past_end_of_file)
{
	volatile char *memory = map(2 * PAGE, MAP_PRIVATE, make_file("file", "text"));

	handle(SIGBUS, jump_out, 0);
	if (!sigsetjmp(escape, 1))
		memory[PAGE] = 1;
	CHECK(signals_counted == 1);
}

CASE(fault_fatal, .status = 128 + SIGSEGV)
{
	crash();
}

CASE(abort, .status = 128 + SIGABRT)
{
	handle(SIGABRT, count_signal, 0);
	abort();
}

CASE(sigtrap_and_sigsys)
{
	handle(SIGTRAP, count_signal, 0);
	handle(SIGSYS, count_signal, 0);
	OK(raise(SIGTRAP));
	OK(raise(SIGSYS));
	CHECK(signals_counted == 2);
}

static int make_broken_pipe(void)
{
	struct channel pipe = make_pipe();

	OK(close(pipe.in));
	return pipe.out;
}

CASE(sigpipe_handled)
{
	int fd = make_broken_pipe();

	handle(SIGPIPE, count_signal, 0);
	for (int round = 1; round <= 10; round++) {
		FAILS(write(fd, "x", 1), EPIPE);
		CHECK(signals_counted == round);
	}
	handle(SIGPIPE, SIG_IGN, 0);
	FAILS(write(fd, "x", 1), EPIPE);
}

CASE(sigpipe_fatal, .status = 128 + SIGPIPE)
{
	handle(SIGPIPE, SIG_DFL, 0);
	put(make_broken_pipe(), "x");
}

static void store_through_value(int signal, siginfo_t *info, void *context)
{
	(void)context;
	*(volatile int *)info->si_value.sival_ptr = signal;
}

CASE(queued_pointer)
{
	static volatile int stored;

	handle_with_info(SIGUSR1, store_through_value, 0);
	OK(sigqueue(getpid(), SIGUSR1, (union sigval){ .sival_ptr = (void *)&stored }));
	CHECK(stored == SIGUSR1);
}

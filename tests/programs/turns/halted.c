/* Job control stops and continues a process that shares memory with its parent. */
#include <sys/mman.h>
#include <sys/wait.h>

#include "tests/programs/turns/landmarks.h"

static volatile struct {
	uint64_t count;
	bool stop;
} * board;

/* Through a file, since processes that share only anonymous memory need not take turns. */
static void share_board(void)
{
	int fd = OK(memfd_create("board", 0));

	OK(ftruncate(fd, (off_t)PAGE));
	board = map(PAGE, MAP_SHARED, fd);
}

static void count_and_sleep(void)
{
	for (; !board->stop; board->count++)
		nap(0);
}

static void count_and_call(void)
{
	for (; !board->stop; board->count++)
		getppid();
}

static void just_count(void)
{
	while (!board->stop)
		board->count++;
}

static void stop_and_continue(void (*run)(void))
{
	share_board();
	pid_t child = start_child(run);
	int status;

	for (int i = 0; i < 2; i++) {
		for (uint64_t seen = board->count; board->count == seen;)
			nap(1);
		OK(kill(child, SIGSTOP));
		CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
		uint64_t count = board->count;

		nap(30);
		CHECK(board->count == count);
		OK(kill(child, SIGCONT));
	}
	board->stop = true;
	expect_exit(child, 0);
}

CASE(stop_sleeping_sharer)
{
	stop_and_continue(count_and_sleep);
}

CASE(stop_calling_sharer)
{
	stop_and_continue(count_and_call);
}

CASE(stop_counting_sharer, .needs = needs_landmarks)
{
	stop_and_continue(just_count);
}

static void count_until_halted(void)
{
	timer_t timer;

	OK(timer_create(CLOCK_MONOTONIC,
			&(struct sigevent){ .sigev_notify = SIGEV_SIGNAL, .sigev_signo = SIGSTOP },
			&timer));
	OK(timer_settime(timer, 0, &(struct itimerspec){ .it_value.tv_nsec = 20000000 }, NULL));
	just_count();
}

/* The signal finds the child in its own code, with the turn. */
CASE(sharer_halted_with_turn, .needs = needs_landmarks)
{
	int status;

	share_board();
	pid_t child = start_child(count_until_halted);

	CHECK(waitpid(child, &status, WUNTRACED) == child && WIFSTOPPED(status));
	uint64_t count = board->count;

	nap(30);
	CHECK(board->count == count);
	board->stop = true;
	OK(kill(child, SIGCONT));
	expect_exit(child, 0);
}

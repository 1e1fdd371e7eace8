/* SIGKILL in the middle of a fork or an exec. Whenever it lands, nothing may be left waiting. */
#include "tests/programs/check.h"

#define ROUNDS 24
#define STEP_MICROSECONDS 100

static struct channel alive;

/* The pipe ends only once the child and all of its own children have. */
static void kill_at_each_moment(void (*activity)(void))
{
	for (int round = 0; round < ROUNDS; round++) {
		alive = make_pipe();
		pid_t child = start_child(activity);

		OK(close(alive.out));
		expect_text(alive.in, "!");
		OK(usleep(round * STEP_MICROSECONDS));
		OK(kill(child, SIGKILL));
		expect_death(child, SIGKILL);
		expect_end(alive.in);
		OK(close(alive.in));
	}
}

static void fork_forever(void)
{
	handle(SIGCHLD, SIG_IGN, 0);
	put(alive.out, "!");
	while (OK(fork()))
		;
}

CASE(kill_during_fork, .ends = true)
{
	kill_at_each_moment(fork_forever);
}

static void *announce_and_exec(void *unused)
{
	put(alive.out, "!");
	OK(execl("/bin/sleep", "sleep", "1000", NULL));
	return unused;
}

static void exec_in_thread(void)
{
	start_thread(announce_and_exec, NULL);
	sleep_forever();
}

CASE(kill_during_exec_from_thread, .ends = true)
{
	kill_at_each_moment(exec_in_thread);
}

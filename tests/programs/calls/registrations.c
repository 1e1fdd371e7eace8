/* epoll gives back the word of the registration that fired, whoever made it and under what number.
 */
#include <sys/epoll.h>

#include "tests/programs/check.h"

#define CHILDREN 6

static int epoll, child_count, words[20];
static struct channel watched, go;

static void control(int operation, int fd, int *word)
{
	OK(epoll_ctl(epoll, operation, fd,
		     &(struct epoll_event){ EPOLLIN | EPOLLONESHOT, { .ptr = word } }));
}

static int *next_word(void)
{
	struct epoll_event event;

	CHECK(epoll_wait(epoll, &event, 1, -1) == 1);
	return event.data.ptr;
}

CASE(epoll_number_registered_again)
{
	int writers[LENGTH(words)];

	epoll = OK(epoll_create1(0));
	for (size_t i = 0; i < LENGTH(words); i++) {
		struct channel pipe = make_pipe();

		writers[i] = OK(fcntl(pipe.out, F_DUPFD, 50));
		control(EPOLL_CTL_ADD, pipe.in, &words[i]);
		OK(fcntl(pipe.in, F_DUPFD, 50));
		OK(close(pipe.in) | close(pipe.out));
	}
	for (size_t i = 0; i < LENGTH(words); i++) {
		put(writers[i], "x");
		CHECK(next_word() == &words[i]);
	}
}

static void arm_again(void)
{
	control(EPOLL_CTL_MOD, watched.in, &words[1]);
}

static void await_parents_word(void)
{
	expect_text(go.in, "go");
	CHECK(next_word() == &words[2]);
}

CASE(epoll_armed_by_other_process)
{
	epoll = OK(epoll_create1(0));
	watched = make_pipe();
	go = make_pipe();
	put(watched.out, "x");
	control(EPOLL_CTL_ADD, watched.in, &words[0]);
	CHECK(next_word() == &words[0]);

	pid_t child = start_child(arm_again);

	CHECK(next_word() == &words[1]);
	expect_exit(child, 0);

	child = start_child(await_parents_word);
	control(EPOLL_CTL_MOD, watched.in, &words[2]);
	put(go.out, "go");
	expect_exit(child, 0);
}

static void register_own_pipe(void)
{
	struct channel pipe = make_pipe();

	put(pipe.out, "x");
	control(EPOLL_CTL_ADD, pipe.in, &words[child_count]);
	put(go.out, "go");
	sleep_forever();
}

CASE(epoll_filled_by_children)
{
	pid_t children[CHILDREN];

	epoll = OK(epoll_create1(0));
	go = make_pipe();
	for (; child_count < CHILDREN; child_count++) {
		children[child_count] = start_child(register_own_pipe);
		expect_text(go.in, "go");
	}
	for (int i = 0; i < CHILDREN; i++)
		CHECK(next_word() == &words[i]);
	for (int i = 0; i < CHILDREN; i++) {
		OK(kill(children[i], SIGKILL));
		expect_death(children[i], SIGKILL);
	}
}

/* Once the child has gone, registering needs no agreement any more. */
CASE(epoll_is_quick_again, .in_process = MOST_HOT_CALLS)
{
	epoll = OK(epoll_create1(0));
	watched = make_pipe();
	control(EPOLL_CTL_ADD, watched.in, &words[0]);
	expect_exit(start_child(arm_again), 0);
	for (int i = 0; i < HOT_CALLS; i++)
		arm_again();
}

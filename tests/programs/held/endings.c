/* Held output is sent, and only once, whatever the writer does next. */
#include "tests/programs/held/held.h"

static struct channel connection;
static void (*ending)(void);

static void write_and_end(void)
{
	put(connection.out, "first ");
	put(connection.out, "second");
	ending();
}

static pid_t expect_delivery(void (*end)(void), const char *more)
{
	connection = connect_on_loopback();
	ending = end;
	pid_t writer = start_child(write_and_end);

	OK(close(connection.out));
	expect_text(connection.in, "first ");
	expect_text(connection.in, "second");
	expect_text(connection.in, more);
	expect_end(connection.in);
	return writer;
}

/* The writer makes no further call, so only the ending itself can have sent the bytes. */
static void expect_delivery_by(void (*end)(void))
{
	pid_t writer = expect_delivery(end, "");

	OK(kill(writer, SIGKILL));
	expect_death(writer, SIGKILL);
}

static void compute(void)
{
	spin_forever();
}

CASE(sent_while_computing, HELD)
{
	connection = connect_on_loopback();
	ending = compute;
	pid_t writer = start_child(write_and_end);

	expect_text(connection.in, "first ");
	expect_text(connection.in, "second");
	OK(kill(writer, SIGKILL));
	expect_death(writer, SIGKILL);
}

static void end_by_close(void)
{
	OK(close(connection.out));
	spin_forever();
}

CASE(sent_at_close, HELD)
{
	expect_delivery_by(end_by_close);
}

static void end_by_close_range(void)
{
	OK(close_range(connection.out, connection.out, 0));
	spin_forever();
}

CASE(sent_at_close_range, HELD)
{
	expect_delivery_by(end_by_close_range);
}

static void end_by_dup2(void)
{
	OK(dup2(STDIN_FILENO, connection.out));
	spin_forever();
}

CASE(sent_at_dup2, HELD)
{
	expect_delivery_by(end_by_dup2);
}

static void end_by_shutdown(void)
{
	OK(shutdown(connection.out, SHUT_WR));
	spin_forever();
}

CASE(sent_at_shutdown, HELD)
{
	expect_delivery_by(end_by_shutdown);
}

/* As a server does that has its socket as both standard input and standard output. */
static void end_by_shutdown_of_a_copy(void)
{
	int copy = OK(dup(connection.out));

	put(connection.out, " third");
	OK(shutdown(copy, SHUT_WR));
	spin_forever();
}

CASE(sent_at_shutdown_of_a_copy, HELD)
{
	pid_t writer = expect_delivery(end_by_shutdown_of_a_copy, " third");

	OK(kill(writer, SIGKILL));
	expect_death(writer, SIGKILL);
}

static void end_by_exit(void)
{
	_exit(7);
}

CASE(sent_at_exit, HELD)
{
	expect_exit(expect_delivery(end_by_exit, ""), 7);
}

CASE(sent_at_crash, HELD)
{
	expect_death(expect_delivery(crash, ""), SIGSEGV);
}

static void end_by_signal(void)
{
	alarm_once(1);
	sleep_forever();
}

CASE(sent_at_fatal_signal, HELD)
{
	expect_death(expect_delivery(end_by_signal, ""), SIGALRM);
}

static void end_by_exec(void)
{
	OK(execl("/bin/true", "true", NULL));
}

CASE(sent_at_exec, HELD)
{
	expect_exit(expect_delivery(end_by_exec, ""), 0);
}

static void write_third(void)
{
	put(connection.out, " third");
}

static void end_by_fork(void)
{
	expect_exit(start_child(write_third), 0);
}

CASE(sent_once_at_fork, HELD)
{
	expect_exit(expect_delivery(end_by_fork, " third"), 0);
}

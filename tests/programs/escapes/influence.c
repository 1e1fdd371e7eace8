/* One process diverges and passes the result on. Another then makes a call that all agree on. */
#include "tests/programs/divergence/odd.h"

static struct channel channel;

/* Without a call, and only in followers, so that they check this process's stream late. */
static void fall_behind(void)
{
	if (variant_number() == 1)
		for (volatile long i = 0; i < 100000000; i++)
			;
}

static void send_name(void)
{
	fall_behind();
	put(channel.out, is_odd() ? "made-b" : "made-a");
	sleep_forever();
}

ODD_CASE(name_from_child, .kind = "data")
{
	char name[7] = "";

	channel = make_named_pipe();
	pid_t child = start_child(send_name);

	OK(read(channel.in, name, sizeof(name) - 1));
	OK(open(name, O_WRONLY | O_CREAT, 0600));
	OK(kill(child, SIGKILL));
}

static void close_the_pipe(void)
{
	fall_behind();
	OK(close(is_odd() ? channel.in : channel.out));
	sleep_forever();
}

/* With the leader odd, the parent would wait for good. */
ODD_CASE(close_in_child, .kind = "argument")
{
	channel = make_pipe();
	pid_t child = start_child(close_the_pipe);

	OK(close(channel.out));
	expect_end(channel.in);
	take_effect();
	OK(kill(child, SIGKILL));
}

/* One variant of a process sends something else through a channel. It must have no effect. */
#include <sys/socket.h>

#include "tests/programs/divergence/odd.h"

#define LONG_OUTPUT KIBIBYTES(200)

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

ODD_CASE(name_from_child, .kind = "argument")
{
	char name[7] = "";

	channel = make_pipe();
	pid_t child = start_child(send_name);

	OK(read(channel.in, name, sizeof(name) - 1));
	OK(open(name, O_WRONLY | O_CREAT, 0600));
	OK(kill(child, SIGKILL));
}

static void block_in_write(void)
{
	char *bytes = make_pattern(LONG_OUTPUT);

	bytes[3] = is_odd() ? 'b' : 'a';
	fall_behind();
	OK(write(channel.out, bytes, LONG_OUTPUT));
}

/* The write never gets a result, and its first bytes are passed on after the writer's death. */
ODD_CASE(from_killed_writer, .kind = "data")
{
	char bytes[17];

	channel = make_socket_pair(SOCK_STREAM);
	OK(setsockopt(channel.out, SOL_SOCKET, SO_SNDBUF, &(int){ 4096 }, sizeof(int)));
	pid_t child = start_child(block_in_write);

	OK(read(channel.in, bytes, 1));
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
	CHECK(read(channel.in, bytes, sizeof(bytes)) == sizeof(bytes));
	CONSUME(bytes);
	take_effect();
}

/* Its memory ends within the write, so only a part of that can be compared or kept. */
ODD_CASE(from_over_read, .kind = "data")
{
	char *bytes = map(2 * PAGE, MAP_PRIVATE, -1), first = 0;

	channel = make_pipe();
	bytes[0] = is_odd() ? 'b' : 'a';
	OK(mprotect(bytes + PAGE, PAGE, PROT_NONE));
	/* In lockstep it fails. */
	if (write(channel.out, bytes, 2 * PAGE) < 0)
		OK(write(channel.out, bytes, 1));
	OK(read(channel.in, &first, 1));
	CONSUME(first);
	take_effect();
}

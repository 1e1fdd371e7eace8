/* Calls that block or kill the leader, so that it never gets to record their results. */

#include <sys/uio.h>

#include "tests/programs/divergence/odd.h"

#define LONG_OUTPUT KIBIBYTES(200)
#define HUGE_OUTPUT MEBIBYTES(3)

static struct channel channel;

static char *make_odd_output(size_t size, size_t at)
{
	char *bytes = make_pattern(size);

	bytes[at] = is_odd() ? 'b' : 'a';
	return bytes;
}

static void warm_up(int fd)
{
	for (int i = 0; i < 3; i++)
		OK(write(fd, "", 0));
}

static void take_a_little(void)
{
	char bytes[17];

	OK(read(channel.in, bytes, sizeof(bytes)));
}

ODD_CASE(reader_leaves, .kind = "data", .status = 128 + SIGPIPE)
{
	channel = make_named_pipe();
	start_child(take_a_little);
	OK(close(channel.in));
	warm_up(channel.out);
	OK(write(channel.out, make_odd_output(LONG_OUTPUT, 0), LONG_OUTPUT));
}

/* Where nothing differs, an alarm ends the call that would block for good. */
static void block_unless_all_agree(void)
{
	handle(SIGALRM, count_signal, 0);
	if (!strcmp(getenv("ODD_VARIANT") ?: "twin", "twin") || !find_mapping("dmvx-buffer"))
		alarm_once(100000);
}

static void write_much(void)
{
	struct iovec vectors[] = { { "head", 4 },
				   { make_odd_output(HUGE_OUTPUT, 50000), HUGE_OUTPUT } };

	block_unless_all_agree();
	OK(writev(channel.out, vectors, LENGTH(vectors)));
}

ODD_CASE(huge_write_blocks, .kind = "data")
{
	channel = make_named_pipe();
	write_much();
}

static void write_and_be_killed(void)
{
	warm_up(channel.out);
	OK(write(channel.out, make_odd_output(LONG_OUTPUT, 3), LONG_OUTPUT));
}

ODD_CASE(reader_kills_writer, .kind = "data")
{
	channel = make_named_pipe();
	pid_t child = start_child(write_and_be_killed);

	take_a_little();
	OK(kill(child, SIGKILL));
	take_effect();
}

/* The kernel takes what comes before the end of the mapping. */
static void write_past_the_end(void)
{
	char *bytes = map(LONG_OUTPUT + PAGE, MAP_PRIVATE, -1);

	bytes[0] = is_odd() ? 'b' : 'a';
	OK(mprotect(bytes + LONG_OUTPUT, PAGE, PROT_NONE));
	warm_up(channel.out);
	block_unless_all_agree();
	if (write(channel.out, bytes, LONG_OUTPUT + PAGE) > 0)
		return;
	/* In lockstep it fails, and then none of it may have been sent. */
	CHECK(errno == EFAULT);
	OK(close(channel.out));
	expect_end(channel.in);
	consume(bytes, 1);
}

ODD_CASE(over_read_blocks, .kind = "data")
{
	channel = make_named_pipe();
	write_past_the_end();
}

static void *crash_or_block(void *unused)
{
	char byte;

	if (is_odd())
		crash();
	OK(read(channel.in, &byte, 1));
	return unused;
}

/* The other thread must not get its call agreed, though the first one's never returns. */
ODD_CASE(crash_beside_blocked_call, .kind = "signal")
{
	channel = make_pipe();
	start_thread(crash_or_block, NULL);
	nap(100);
	take_effect();
}

ODD_CASE(crash_instead_of_write, .kind = "signal")
{
	char *bytes = make_pattern(LONG_OUTPUT);

	channel = make_pipe();
	warm_up(channel.out);
	block_unless_all_agree();
	if (is_odd())
		crash();
	OK(write(channel.out, bytes, LONG_OUTPUT));
}

/* Offering all that is left at each call would come to 8 GiB. */
CASE(partial_writes_stay_linear, .counters = ".link.bytes_sent < 200e6")
{
	static char taken[KIBIBYTES(64)];
	size_t size = MEBIBYTES(32);
	char *bytes = make_pattern(size);

	channel = make_pipe();
	OK(fcntl(channel.out, F_SETFL, O_NONBLOCK));
	for (size_t done = 0; done < size;) {
		ssize_t sent = OK(write(channel.out, bytes + done, size - done));

		CHECK(read(channel.in, taken, sizeof(taken)) == sent);
		CHECK(!memcmp(taken, bytes + done, (size_t)sent));
		done += (size_t)sent;
	}
}

/* Each variant receives its own bytes through the pipes and socket pairs that the run has made. */
#include <poll.h>
#include <sys/uio.h>

#include "tests/programs/channels/own.h"

#define WORKERS 4
#define NOTES 100

static struct channel there, back;

static void echo_notes(void)
{
	for (long number; (number = take_note(there.in)) >= 0;)
		put_note(back.out, number);
}

static void *echo_in_thread(void *unused)
{
	echo_notes();
	return unused;
}

static void exchange(int count)
{
	for (long i = 0; i < count; i++) {
		put_note(there.out, i);
		CHECK(take_note(back.in) == i);
	}
	put_note(there.out, -1);
}

CASE(pair_struct)
{
	const int types[] = { SOCK_STREAM, SOCK_DGRAM, SOCK_SEQPACKET };

	for (size_t i = 0; i < LENGTH(types); i++) {
		there = make_socket_pair(types[i]);
		back = (struct channel){ there.out, there.in };
		pid_t child = start_child(echo_notes);

		exchange(10);
		expect_exit(child, 0);
	}
}

CASE(threads)
{
	there = make_pipe();
	back = make_pipe();
	pthread_t thread = start_thread(echo_in_thread, NULL);

	exchange(20);
	join_thread(thread);
}

static void echo_numbers_then_notes(void)
{
	long number;

	for (int i = 0; i < HOT_CALLS; i++) {
		CHECK(read(there.in, &number, sizeof(number)) == sizeof(number));
		CHECK(write(back.out, &number, sizeof(number)) == sizeof(number));
	}
	echo_notes();
}

CASE(after_plain_traffic, .in_process = 4 * MOST_HOT_CALLS)
{
	there = make_pipe();
	back = make_socket_pair(SOCK_STREAM);
	pid_t child = start_child(echo_numbers_then_notes);

	for (long i = 0, number; i < HOT_CALLS; i++) {
		CHECK(write(there.out, &i, sizeof(i)) == sizeof(i));
		CHECK(read(back.in, &number, sizeof(number)) == sizeof(number) && number == i);
	}
	exchange(3);
	expect_exit(child, 0);
}

static void compute_in_follower(void)
{
	long steps = variant_number() == 1 ? 100000000 : 0;

	for (volatile long i = 0; i < steps; i++)
		;
}

static void write_late(void)
{
	for (int i = 0; i < 20; i++)
		put(there.out, "x");
	compute_in_follower();
	put_note(there.out, 1);
}

/* The follower's reader gets to its read long before its writer gets to the write. */
CASE(slow_writer)
{
	there = make_pipe();
	pid_t child = start_child(write_late);
	char byte;

	for (int i = 0; i < 20; i++)
		CHECK(read(there.in, &byte, 1) == 1);
	CHECK(take_note(there.in) == 1);
	expect_exit(child, 0);
}

static void write_after_timeout(void)
{
	for (int i = 0; i < 8; i++) {
		compute_in_follower();
		CONSUME(i);
	}
	put_note(there.out, 1);
}

/* A reader that waits for longer than the timeout is not frozen, while its writer gets on. */
CASE(writer_far_behind, .options = "--set failure.timeout=800ms")
{
	there = make_pipe();
	pid_t child = start_child(write_after_timeout);

	CHECK(take_note(there.in) == 1);
	expect_exit(child, 0);
}

CASE(split_and_peeked)
{
	struct channel pair = make_socket_pair(SOCK_STREAM);
	struct note notes[3] = { make_note(0), make_note(1) };
	struct iovec parts[] = { { notes, 3 }, { (char *)notes + 3, 2 * sizeof(*notes) - 3 } };

	put(pair.out, "plain");
	CHECK(writev(pair.out, parts, 2) == 2 * sizeof(*notes));
	put_note(pair.out, 2);
	memset(notes, 0, sizeof(notes));
	CHECK(read(pair.in, notes, 5) == 5);
	CHECK(recv(pair.in, notes, sizeof(*notes), MSG_PEEK) == sizeof(*notes));
	CHECK(check_note(notes) == 0);
	memset(notes, 0, sizeof(notes));
	CHECK(readv(pair.in, parts, 2) == 2 * sizeof(*notes));
	for (size_t i = 0; i < sizeof(*notes); i++)
		CHECK(read(pair.in, (char *)&notes[2] + i, 1) == 1);
	for (long i = 0; i < 3; i++)
		CHECK(check_note(&notes[i]) == i);
}

CASE(datagrams)
{
	struct channel pair = make_socket_pair(SOCK_DGRAM);
	struct note notes[2] = { make_note(3), make_note(4) };
	struct iovec parts[] = { { notes, sizeof(*notes) }, { notes + 1, sizeof(*notes) } };
	struct mmsghdr messages[] = { { { .msg_iov = parts, .msg_iovlen = 1 }, 0 },
				      { { .msg_iov = parts + 1, .msg_iovlen = 1 }, 0 } };
	const void *code;

	put_note(pair.out, 1);
	CHECK(write(pair.out, "", 0) == 0 && writev(pair.out, parts, 0) == 0);
	put_note(pair.out, 2);
	CHECK(sendmmsg(pair.out, messages, 2, 0) == 2);
	CHECK(recv(pair.in, &code, sizeof(code), MSG_TRUNC) == sizeof(*notes));
	CHECK(code == notes[0].code && read(pair.in, notes, 0) == 0);
	CHECK(read(pair.in, notes, sizeof(notes)) == 0);
	CHECK(read(pair.in, notes, 0) == 0);
	CHECK(recvmmsg(pair.in, messages, 2, 0, NULL) == 2);
	CHECK(check_note(&notes[0]) == 2 && check_note(&notes[1]) == 3 && take_note(pair.in) == 4);
}

/* A length comes first, and the reader asks for just that many bytes. */
CASE(lengths_differ)
{
	const int types[] = { SOCK_STREAM, SOCK_DGRAM };
	int extra = is_leader() ? 2 : 4 * (int)(variant_number() % 2);

	for (int round = 0; round < 4; round++) {
		struct channel pair = make_socket_pair(types[round % 2]);
		char text[32], got[32] = "";
		int size = snprintf(text, sizeof(text), "%0*jx",
				    16 + (round < 2 ? extra : 4 - extra), (uintmax_t)text),
		    told;

		CHECK(write(pair.out, &size, sizeof(size)) == sizeof(size));
		put(pair.out, text);
		put(pair.out, text);
		CHECK(read(pair.in, &told, sizeof(told)) == sizeof(told));
		CHECK(read(pair.in, got, told) == size && !strcmp(got, text));
		memset(got, 0, sizeof(got));
		CHECK(read(pair.in, got, sizeof(got)) == size && !strcmp(got, text));
	}
}

#define MANY_NOTES 50000

static struct note many[MANY_NOTES];

static void read_many(void)
{
	memset(many, 0, sizeof(many));
	for (size_t done = 0; done < sizeof(many);)
		done += OK(read(there.in, (char *)many + done, sizeof(many) - done));
	for (long i = 0; i < MANY_NOTES; i++)
		CHECK(many[i].code == make_note(0).code && many[i].number == i);
}

static void write_many(void)
{
	struct pollfd room = { there.out, POLLOUT, 0 };

	for (size_t done = 0; done < sizeof(many);) {
		ssize_t taken = write(there.out, (char *)many + done, sizeof(many) - done);

		done += taken < 0 ? 0 : taken;
		OK(poll(&room, 1, -1));
	}
}

static void *read_in_thread(void *unused)
{
	static struct note own[MANY_NOTES];

	for (size_t done = 0; done < sizeof(own);)
		done += OK(read(there.in, (char *)own + done, sizeof(own) - done));
	CHECK(!memcmp(own, many, sizeof(own)));
	return unused;
}

/* It is longer than the pipe and than an offer: in one call, then in part, then among threads. */
CASE(long_write)
{
	for (long i = 0; i < MANY_NOTES; i++)
		many[i] = make_note(i);
	for (int round = 0; round < 2; round++) {
		there = make_pipe();
		OK(fcntl(there.out, F_SETFL, round ? O_NONBLOCK : 0));
		pid_t child = start_child(read_many);

		write_many();
		expect_exit(child, 0);
	}
	there = make_pipe();
	pthread_t thread = start_thread(read_in_thread, NULL);

	write_many();
	join_thread(thread);
}

static void write_notes(void)
{
	for (long i = 0; i < NOTES; i++)
		put_note(there.out, getpid() * (long)NOTES + i);
}

CASE(many_writers)
{
	there = make_pipe();
	OK(fcntl(there.out, F_SETPIPE_SZ, 4096));
	for (int i = 0; i < WORKERS; i++)
		start_child(write_notes);
	nap(50);
	for (int i = 0; i < WORKERS * NOTES; i++)
		take_note(there.in);
	for (int i = 0; i < WORKERS; i++)
		OK(wait(NULL));
}

static void flood(void)
{
	static const char zeros[KIBIBYTES(128)];

	for (;;)
		OK(write(there.out, zeros, sizeof(zeros)));
}

static void write_mark(void)
{
	put(there.out, "!");
}

/* The first writer has the side locked nearly all the time, and never stops. */
CASE(writer_is_not_starved)
{
	static char bytes[KIBIBYTES(16)];

	there = make_pipe();
	pid_t first = start_child(flood);

	for (int i = 0; i < 100; i++)
		OK(read(there.in, bytes, sizeof(bytes)));
	pid_t second = start_child(write_mark);

	while (!memchr(bytes, '!', OK(read(there.in, bytes, sizeof(bytes)))))
		nap(1);
	expect_exit(second, 0);
	OK(kill(first, SIGKILL));
}

CASE(many_readers)
{
	long sum = 0;

	there = make_pipe();
	back = make_socket_pair(SOCK_DGRAM);
	for (int i = 0; i < WORKERS; i++)
		start_child(echo_notes);
	for (long i = 0; i < NOTES; i++) {
		put_note(there.out, i);
		sum += i % 4 == 3 ? take_note(back.in) + take_note(back.in) : 0;
	}
	for (int i = 0; i < WORKERS; i++)
		put_note(there.out, -1);
	for (int i = 0; i < NOTES / 2; i++)
		sum += take_note(back.in);
	CHECK(sum == NOTES * (NOTES - 1) / 2);
	for (int i = 0; i < WORKERS; i++)
		OK(wait(NULL));
}

/* The child is then blocked in its read, with the side locked. */
static pid_t start_blocked_reader(int type)
{
	there = make_socket_pair(type);
	back = make_pipe();
	pid_t child = start_child(echo_notes);

	for (long i = 0; i < 5; i++) {
		put_note(there.out, i);
		take_note(back.in);
	}
	nap(100);
	return child;
}

CASE(second_reader_waits_natively)
{
	pid_t child = start_blocked_reader(SOCK_STREAM);
	struct timeval timeout = { 0, 20000 };
	char byte;

	FAILS(recv(there.in, &byte, 1, MSG_DONTWAIT), EAGAIN);
	handle(SIGALRM, count_signal, 0);
	start_ticking();
	FAILS(read(there.in, &byte, 1), EINTR);
	stop_ticking();
	OK(setsockopt(there.in, SOL_SOCKET, SO_RCVTIMEO, &timeout, sizeof(timeout)));
	FAILS(read(there.in, &byte, 1), EAGAIN);
	OK(kill(child, SIGKILL));
}

CASE(reader_is_killed)
{
	for (int type = SOCK_STREAM; type <= SOCK_DGRAM; type++) {
		pid_t child = start_blocked_reader(type);

		OK(kill(child, SIGKILL));
		expect_death(child, SIGKILL);
		put_note(there.out, 7);
		CHECK(take_note(there.in) == 7);
	}
}

CASE(reader_is_stopped)
{
	pid_t child = start_blocked_reader(SOCK_STREAM);

	OK(kill(child, SIGSTOP));
	OK(waitpid(child, NULL, WUNTRACED));
	put(there.out, "text");
	expect_text(there.in, "text");
	OK(kill(child, SIGKILL));
}

CASE(writer_is_killed)
{
	static char bytes[KIBIBYTES(128)];

	there = make_pipe();
	pid_t child = OK(fork());

	while (!child)
		OK(write(there.out, bytes, sizeof(bytes)));
	OK(poll(&(struct pollfd){ there.in, POLLIN, 0 }, 1, -1));
	OK(kill(child, SIGKILL));
	expect_death(child, SIGKILL);
	OK(read(there.in, bytes, sizeof(bytes)));
	put_note(there.out, 1);
	CHECK(take_note(there.in) == 1);
}

static void write_until_broken(void)
{
	for (;;)
		put_note(there.out, 1);
}

/* Each writer dies in its write, while bytes that differ are unread. */
CASE(reader_has_left)
{
	for (int is_pipe = 0; is_pipe < 2; is_pipe++) {
		there = is_pipe ? make_pipe() : make_socket_pair(SOCK_STREAM);
		for (int i = 0; i < 5; i++)
			put_note(there.out, i);
		OK(close(there.in));
		for (int i = 0; i < 2; i++)
			expect_death(start_child(write_until_broken), SIGPIPE);
	}
}

/* Each leaves a note unread, which must not reach the next channel that gets its ducts. */
CASE(ducts_are_reused)
{
	struct channel carrier = make_socket_pair(SOCK_STREAM), lasting = make_pipe();

	put_note(lasting.out, 1);
	pass_descriptor(carrier.out, lasting.in);
	OK(close(lasting.in) | close(lasting.out));
	for (int i = 0; i < 150; i++) {
		struct channel brief = make_pipe();

		put(brief.out, "text");
		expect_text(brief.in, "text");
		put(brief.out, "more");
		put_note(brief.out, i);
		OK(close(brief.in) | close(brief.out));
	}
	CHECK(take_note(pass_descriptor(carrier.in, -1)) == 1);
}

/* Held output keeps its order, and the kernel's ways of saying that a peer is slow or gone. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/epoll.h>
#include <sys/prctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/programs/held/held.h"

#define THREADS 4
#define EXCHANGES 25

static struct channel connection;

/* Small writes are queued, and large ones are made in lockstep. */
static const size_t sizes[] = { 1, 300, 65536, 7, 65537, 20, 300000, 2 };

enum way {
	BY_WRITE,
	BY_SEND,
	BY_WRITEV,
	BY_SENDFILE,
	BY_OTHER_DESCRIPTOR,
	WAYS
};

/* Their counts are coprime, so each size meets each way. */
#define PIECES (LENGTH(sizes) * WAYS)

static size_t total_size(void)
{
	size_t total = 0;

	for (size_t i = 0; i < PIECES; i++)
		total += sizes[i % LENGTH(sizes)];
	return total;
}

static void send_pieces(void)
{
	char *bytes = make_pattern(total_size());
	int file = make_file("file", ""), fd = connection.out, copy = OK(dup(fd));

	CHECK(write(file, bytes, total_size()) == (ssize_t)total_size());
	for (size_t i = 0, at = 0; i < PIECES; at += sizes[i++ % LENGTH(sizes)]) {
		size_t size = sizes[i % LENGTH(sizes)];
		ssize_t sent;

		if (i % WAYS == BY_SEND)
			sent = send(fd, bytes + at, size, MSG_NOSIGNAL);
		else if (i % WAYS == BY_WRITEV)
			sent = writev(fd, &(struct iovec){ bytes + at, size }, 1);
		else if (i % WAYS == BY_SENDFILE)
			sent = sendfile(fd, file, &(off_t){ (off_t)at }, size);
		else
			sent = write(i % WAYS == BY_WRITE ? fd : copy, bytes + at, size);
		CHECK(sent == (ssize_t)size);
	}
}

CASE(order, HELD)
{
	connection = connect_on_loopback();
	pid_t writer = start_child(send_pieces);

	OK(close(connection.out));
	expect_pattern(connection.in, total_size());
	expect_exit(writer, 0);
}

/* More writes than the queue holds, for far fewer round trips. */
CASE(batched, HELD, .counters = ".link.round_trips < 500")
{
	char *bytes = make_pattern(HOT_CALLS);

	connection = connect_on_loopback();
	for (int i = 0; i < HOT_CALLS; i++)
		CHECK(write(connection.out, bytes + i, 1) == 1);
	OK(close(connection.out));
	expect_pattern(connection.in, HOT_CALLS);
}

#define ANSWERS 100

/* As a server that ends each connection. Neither a shutdown nor another socket's close waits. */
CASE(batched_endings, HELD, .counters = ".link.round_trips < .calls.lockstep + 50")
{
	struct channel connections[ANSWERS];
	int spares[ANSWERS];

	for (int i = 0; i < ANSWERS; i++) {
		connections[i] = connect_on_loopback();
		spares[i] = OK(socket(AF_INET, SOCK_STREAM, 0));
	}
	for (int i = 0; i < ANSWERS; i++) {
		put(connections[i].out, "text");
		OK(shutdown(connections[i].out, SHUT_WR));
		OK(close(spares[i]));
	}
	for (int i = 0; i < ANSWERS; i++) {
		expect_text(connections[i].in, "text");
		expect_end(connections[i].in);
	}
}

/* The monitor's descriptor of the socket must be gone too, or this would find an event. */
CASE(close_ends_epoll_entry, HELD)
{
	struct epoll_event event = { .events = EPOLLOUT };
	int epoll = OK(epoll_create1(0));

	for (int i = 0; i < 20; i++) {
		connection = connect_on_loopback();
		OK(epoll_ctl(epoll, EPOLL_CTL_ADD, connection.out, &event));
		put(connection.out, "text");
		OK(close(connection.out));
		CHECK(!epoll_wait(epoll, &event, 1, 0));
		expect_text(connection.in, "text");
		expect_end(connection.in);
	}
}

/* With a filter of its own it has no fast path, so the monitors carry the writes. */
CASE(carried_by_monitors, HELD)
{
	struct sock_filter allow = BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW);
	char *bytes = make_pattern(HOT_CALLS * 30);

	OK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0));
	OK(prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 1, &allow }));
	connection = connect_on_loopback();
	for (int i = 0; i < HOT_CALLS; i++)
		CHECK(write(connection.out, bytes + i * 30, 30) == 30);
	OK(shutdown(connection.out, SHUT_WR));
	expect_pattern(connection.in, HOT_CALLS * 30);
}

static struct channel cue;

static void write_on_cue(void)
{
	OK(close(cue.out));
	expect_end(cue.in);
	put(connection.out, "second");
}

/* The parent's follower is late, so the child's write could be confirmed first. */
CASE(order_between_processes, HELD)
{
	connection = connect_on_loopback();
	cue = make_pipe();
	pid_t child = start_child(write_on_cue);

	nap(100);
	delay_followers();
	put(connection.out, "first ");
	OK(close(cue.out));
	expect_exit(child, 0);
	expect_text(connection.in, "first ");
}

CASE(closed_peer, HELD)
{
	struct channel pair = make_socket_pair(SOCK_STREAM);

	put(pair.out, "text");
	expect_text(pair.in, "text");
	OK(close(pair.in));
	handle(SIGPIPE, count_signal, 0);
	FAILS(write(pair.out, "next", 4), EPIPE);
	CHECK(signals_counted == 1);
}

CASE(closed_peer_without_waiting, HELD)
{
	connection = connect_on_loopback();
	OK(close(connection.in));
	for (int sent = 0; send(connection.out, "text", 4, MSG_NOSIGNAL) == 4; sent++)
		CHECK(sent < 10 * HOT_CALLS);
	CHECK(errno == EPIPE || errno == ECONNRESET);
}

static void exchange(struct channel channel)
{
	put(channel.out, "ping");
	expect_text(channel.in, "ping");
	put(channel.in, "pong");
	expect_text(channel.out, "pong");
}

/* Had a write waited for this reader, which is the same task, its bytes would have been dropped. */
CASE(idle_reader, HELD)
{
	struct channel idle = connect_on_loopback(), other = connect_on_loopback();
	size_t most = MEBIBYTES(4), total = 0;
	char *bytes = make_pattern(most + PAGE);

	OK(setsockopt(idle.out, SOL_SOCKET, SO_SNDBUF, &(int){ 65536 }, sizeof(int)));
	OK(fcntl(idle.out, F_SETFL, O_NONBLOCK));
	for (ssize_t sent; (sent = write(idle.out, bytes + total, PAGE)) > 0; total += sent)
		CHECK(total + sent < most);
	CHECK(errno == EAGAIN);
	exchange(other);
	OK(close(idle.out));
	expect_pattern(idle.in, total);
}

static void *exchange_often(void *channel)
{
	for (int i = 0; i < EXCHANGES; i++)
		exchange(*(struct channel *)channel);
	return NULL;
}

CASE(threads, HELD)
{
	struct channel channels[THREADS];
	pthread_t threads[THREADS];

	for (int i = 0; i < THREADS; i++) {
		channels[i] = connect_on_loopback();
		threads[i] = start_thread(exchange_often, &channels[i]);
	}
	for (int i = 0; i < THREADS; i++)
		join_thread(threads[i]);
}

static void *write_and_exit(void *unused)
{
	put(connection.out, "text");
	return unused;
}

/* The reader already waits, and the writer never does. */
CASE(thread_exits, HELD)
{
	connection = connect_on_loopback();
	pthread_t writer = start_thread(write_and_exit, NULL);

	expect_text(connection.in, "text");
	join_thread(writer);
}

/* An event loop that never sleeps. */
CASE(polling, HELD)
{
	connection = connect_on_loopback();
	OK(fcntl(connection.in, F_SETFL, O_NONBLOCK));
	put(connection.out, "text");
	while (recv(connection.in, &(char){ 0 }, 1, MSG_PEEK) < 0)
		CHECK(errno == EAGAIN);
	expect_text(connection.in, "text");
}

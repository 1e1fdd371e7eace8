/*
 * Random socket programs. Each step's result goes into a transcript, which run-case compares with
 * that of the native run, and each byte that arrives is checked. A step waits for whatever the
 * network has yet to deliver before the next one can depend on it, so natively a seed always gives
 * the same transcript. $DMVX_TEST_SEED gives other programs.
 */
#include <limits.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/sendfile.h>
#include <sys/uio.h>

#include "tests/programs/held/held.h"

#define STEPS 1200
#define LINKS 4
#define PATTERN_SIZE MEBIBYTES(2)

/* Every kind of socket holds this much unread, so no write waits or is cut short. */
#define UNREAD_MAX 100000
#define UNREAD_WRITES_MAX 8

enum kind {
	TCP,
	UNIX_STREAM,
	UNIX_DATAGRAMS,
	UDP
};

/* It carries the pattern's bytes in order, from one or two descriptors to another. */
struct link {
	enum kind kind;
	int in, out[2]; /* "in" is -1 once the reader has gone. */
	size_t written, read;
	unsigned unread_writes;
	bool corked, shut;
};

static struct link links[LINKS];
static unsigned seed;
static char *pattern, *unreadable;
static int pattern_file;
static FILE *transcript;

static unsigned below(unsigned limit)
{
	return (unsigned)rand_r(&seed) % limit;
}

static long note(const struct link *link, const char *step, long result)
{
	fprintf(transcript, "%td %d %s: %ld %s %d\n", link - links, link->kind, step, result,
		result < 0 ? strerrorname_np(errno) : "", signals_counted);
	return result;
}

static void set_option(int fd, int level, int name, int value)
{
	OK(setsockopt(fd, level, name, &value, sizeof(value)));
}

static short await_event(int fd, short events)
{
	struct pollfd one = { .fd = fd, .events = events };

	CHECK(poll(&one, 1, -1) == 1);
	return one.revents;
}

static struct channel make_udp_channel(void)
{
	struct endpoint reader = bind_loopback(SOCK_DGRAM), writer = bind_loopback(SOCK_DGRAM);

	connect_to(writer.fd, &reader);
	return (struct channel){ reader.fd, writer.fd };
}

static void open_link(struct link *link)
{
	enum kind kind = below(2) ? TCP : (enum kind)below(UDP + 1);
	struct channel channel = kind == TCP	       ? connect_on_loopback()
				 : kind == UDP	       ? make_udp_channel()
				 : kind == UNIX_STREAM ? make_socket_pair(SOCK_STREAM)
						       : make_socket_pair(SOCK_DGRAM);

	if (kind == TCP)
		set_option(channel.out, IPPROTO_TCP, TCP_NODELAY, 1);
	if (below(2))
		OK(fcntl(channel.out, F_SETFL, O_NONBLOCK));
	int second = below(4) ? channel.out : OK(dup(channel.out));

	*link = (struct link){ kind, channel.in, { channel.out, second }, .read = 0 };
}

static void uncork(struct link *link)
{
	if (link->corked && link->kind == TCP)
		set_option(link->out[0], IPPROTO_TCP, TCP_CORK, 0);
	link->corked = false;
}

static void receive_all(struct link *link)
{
	static char bytes[PATTERN_SIZE];

	while (link->in >= 0 && link->read < link->written) {
		size_t wanted = link->written - link->read;
		ssize_t got = OK(recv(link->in, bytes, wanted, MSG_WAITALL));

		CHECK(got && !memcmp(bytes, pattern + link->read, (size_t)got));
		link->read += (size_t)got;
	}
	link->unread_writes = 0;
}

static void step_read(struct link *link)
{
	uncork(link);
	receive_all(link);
	if (link->in >= 0 && link->shut && link->kind <= UNIX_STREAM)
		await_event(link->in, POLLRDHUP);
	note(link, "read on", recv(link->in, &(char){ 0 }, 1, MSG_DONTWAIT));
}

/* The reader must get all that was written, and for a stream then its end. */
static void step_close(struct link *link)
{
	OK(close(link->out[0]));
	if (link->out[1] != link->out[0])
		OK(close(link->out[1]));
	receive_all(link);
	if (link->in >= 0 && link->kind <= UNIX_STREAM)
		note(link, "end", read(link->in, &(char){ 0 }, 1));
	note(link, "bytes", (long)link->written);
	close(link->in);
	open_link(link);
}

static ssize_t write_somehow(struct link *link, const char *bytes, size_t size)
{
	struct iovec halves[] = { { (char *)bytes, size / 2 },
				  { (char *)bytes + size / 2, size - size / 2 } };
	int fd = link->out[below(2)], more = link->kind == TCP && !below(4) ? MSG_MORE : 0;

	link->corked |= more;
	switch (below(link->kind == TCP ? 9 : 8) / 2) {
	case 0:
		return write(fd, bytes, size);
	case 1:
		return send(fd, bytes, size, more | (below(2) ? MSG_NOSIGNAL : 0));
	case 2:
		return writev(fd, halves, 2);
	case 3:
		return sendmsg(fd, &(struct msghdr){ .msg_iov = halves, .msg_iovlen = 2 }, more);
	default:
		return sendfile(fd, pattern_file, &(off_t){ bytes - pattern }, size);
	}
}

/* The longest are too long for a datagram, and for the queue. */
static size_t random_size(void)
{
	static const unsigned ranges[][2] = {
		{ 1, 20 },   { 200, 100 }, { 200, 100 }, { 1, 5000 },
		{ 1, 5000 }, { 1, 30000 }, { 1, 30000 }, { 65500, 60 }
	};
	const unsigned *range = ranges[below(LENGTH(ranges))];

	return range[0] + below(range[1]);
}

static void make_room(struct link *link, size_t size)
{
	if (link->written + size > PATTERN_SIZE / 2)
		step_close(link);
	if (link->written - link->read + size > UNREAD_MAX ||
	    link->unread_writes == UNREAD_WRITES_MAX)
		step_read(link);
	link->unread_writes++;
}

static void step_write(struct link *link)
{
	size_t size = random_size();

	/* Whether a write to a closed peer goes whole depends on when its reset comes. */
	if (link->in < 0 && link->kind == TCP)
		size = size % 1000 + 1;
	make_room(link, size);
	long sent = note(link, "write", write_somehow(link, pattern + link->written, size));

	link->written += sent > 0 ? (size_t)sent : 0;
	if (sent > 0 && link->in < 0) {
		uncork(link);
		note(link, "answer", await_event(link->out[0], 0));
	}
}

static void step_write_badly(struct link *link)
{
	static struct iovec many[IOV_MAX + 1];

	for (size_t i = 0; i < LENGTH(many); i++)
		many[i] = (struct iovec){ pattern, 1 };
	if (below(2))
		note(link, "unreadable", write(link->out[0], unreadable, 1 + below(500)));
	else
		note(link, "too many", writev(link->out[0], many, LENGTH(many)));
}

static void step_cork(struct link *link)
{
	if (link->kind == TCP)
		set_option(link->out[below(2)], IPPROTO_TCP, TCP_CORK, link->corked = true);
}

static void step_shut_down(struct link *link)
{
	if (link->in >= 0)
		link->shut = !note(link, "shutdown", shutdown(link->out[below(2)], SHUT_WR));
}

/* Over TCP, a reader that leaves bytes unread resets the connection. */
static void step_lose_reader(struct link *link)
{
	if (link->in < 0 || link->shut)
		return;
	uncork(link);
	if (link->read < link->written)
		await_event(link->in, POLLIN);
	OK(close(link->in));
	link->in = -1;
	if (link->kind == TCP)
		note(link, "lost", await_event(link->out[0], POLLRDHUP));
}

static void step_ask_writer(struct link *link)
{
	int error = 0;

	if (below(2))
		note(link, "receive", recv(link->out[0], &(char){ 0 }, 1, MSG_DONTWAIT));
	else if (!getsockopt(link->out[0], SOL_SOCKET, SO_ERROR, &error, &(socklen_t){ 4 }))
		note(link, "error", error);
}

static void *write_in_thread(void *link)
{
	step_write(link);
	return NULL;
}

static void step_write_in_thread(struct link *link)
{
	join_thread(start_thread(write_in_thread, link));
}

/* Two processes write by turns, and each tells the other through a pipe. */
static void step_share(struct link *link)
{
	make_room(link, 3);
	if (link->kind != TCP || link->in < 0 || link->shut)
		return;
	struct channel to_child = make_pipe(), to_parent = make_pipe();
	const char *bytes = pattern + link->written;
	pid_t child = OK(fork());

	if (!child) {
		OK(close(to_child.out));
		expect_end(to_child.in);
		CHECK(write(link->out[0], bytes + 1, 1) == 1);
		put(to_parent.out, "go");
		_exit(0);
	}
	CHECK(write(link->out[0], bytes, 1) == 1);
	OK(close(to_child.out));
	expect_text(to_parent.in, "go");
	CHECK(write(link->out[1], bytes + 2, 1) == 1);
	link->written += 3;
	expect_exit(child, 0);
	OK(close(to_child.in) | close(to_parent.in) | close(to_parent.out));
}

/* How much a full socket holds differs from run to run, but all that it took must arrive. */
static void step_fill(struct link *link)
{
	if (link->kind != TCP || link->in < 0 || link->shut)
		return;
	unsigned later_seed = below(UINT32_MAX);
	ssize_t sent;

	OK(fcntl(link->out[0], F_SETFL, O_NONBLOCK));
	if (below(2))
		set_option(link->out[0], SOL_SOCKET, SO_SNDBUF, 32768 << below(3));
	else
		set_option(link->out[0], IPPROTO_TCP, TCP_NOTSENT_LOWAT, 4096 << below(4));
	while ((sent = write_somehow(link, pattern + link->written, 1 + below(20000))) > 0)
		CHECK((link->written += (size_t)sent) < PATTERN_SIZE - 20000);
	note(link, "fill", sent);
	link->corked = true;
	uncork(link);
	receive_all(link);
	link->written = link->read = 0;
	seed = later_seed;
	step_close(link);
}

static const struct {
	unsigned weight;
	void (*take)(struct link *link);
} steps[] = { { 130, step_write },	   { 20, step_read },	    { 12, step_close },
	      { 4, step_write_badly },	   { 4, step_cork },	    { 8, step_shut_down },
	      { 6, step_lose_reader },	   { 10, step_ask_writer }, { 2, step_share },
	      { 2, step_write_in_thread }, { 4, step_fill } };

static void take_step(void)
{
	unsigned total = 0, i = 0;

	for (size_t each = 0; each < LENGTH(steps); each++)
		total += steps[each].weight;
	for (unsigned left = below(total); left >= steps[i].weight; i++)
		left -= steps[i].weight;
	steps[i].take(&links[below(LINKS)]);
}

/* Nothing is printed until the end, since other output would have the queue sent first. */
CASE(random_programs, HELD, .counters = ".link.round_trips > .calls.lockstep + 100")
{
	char *text;
	size_t size;

	seed = (unsigned)strtoul(getenv("DMVX_TEST_SEED") ?: "1", NULL, 10);
	transcript = open_memstream(&text, &size);
	pattern = make_pattern(PATTERN_SIZE);
	pattern_file = make_file("pattern", "");
	CHECK(write(pattern_file, pattern, PATTERN_SIZE) == PATTERN_SIZE);
	unreadable = map(PAGE, MAP_PRIVATE, -1);
	OK(mprotect(unreadable, PAGE, PROT_NONE));
	handle(SIGPIPE, count_signal, 0);
	for (int i = 0; i < LINKS; i++)
		open_link(&links[i]);
	for (int i = 0; i < STEPS; i++)
		take_step();
	for (int i = 0; i < LINKS; i++)
		step_close(&links[i]);
	OK(fclose(transcript));
	put(STDOUT_FILENO, text);
}

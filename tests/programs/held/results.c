/* A write whose result is not certain gets the kernel's own. */
#include <linux/sockios.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/uio.h>

#include "tests/programs/held/held.h"

#define BLOCK 4096
#define MOST MEBIBYTES(32)

/* Writes by turns to two descriptors until the socket is full, and returns how much it took. */
static size_t fill(const int fds[2])
{
	char *bytes = make_pattern(MOST + BLOCK);
	size_t total = 0;

	OK(fcntl(fds[0], F_SETFL, O_NONBLOCK));
	for (ssize_t sent; (sent = write(fds[total / BLOCK % 2], bytes + total, BLOCK)) > 0;)
		CHECK((total += (size_t)sent) < MOST);
	CHECK(errno == EAGAIN);
	return total;
}

/* The reader is this task, so a write that waited for it would wait in vain. */
CASE(idle_reader_and_few_unsent_bytes, HELD)
{
	struct channel idle = connect_on_loopback();

	OK(setsockopt(idle.out, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ 16384 }, sizeof(int)));
	size_t total = fill((int[]){ idle.out, idle.out });

	OK(close(idle.out));
	expect_pattern(idle.in, total);
}

CASE(idle_reader_and_default_buffer, HELD)
{
	struct channel idle = connect_on_loopback();
	size_t total = fill((int[]){ idle.out, idle.out });

	OK(close(idle.out));
	expect_pattern(idle.in, total);
}

CASE(idle_reader_and_two_descriptors, HELD)
{
	struct channel idle = connect_on_loopback();
	int copy = OK(dup(idle.out));

	OK(setsockopt(idle.out, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &(int){ 200000 }, sizeof(int)));
	size_t total = fill((int[]){ idle.out, copy });

	OK(close(idle.out) | close(copy));
	expect_pattern(idle.in, total);
}

CASE(large_datagram, HELD)
{
	struct endpoint reader = bind_loopback(SOCK_DGRAM);
	int fd = OK(socket(AF_INET, SOCK_DGRAM, 0));

	connect_to(fd, &reader);
	FAILS(write(fd, make_pattern(65508), 65508), EMSGSIZE);
}

/* syslog() goes by this error to connect again and repeat its line. */
CASE(restarted_syslog, HELD)
{
	struct channel log = make_socket_pair(SOCK_DGRAM);

	put(log.out, "line");
	OK(close(log.in));
	FAILS(send(log.out, "line", 4, MSG_NOSIGNAL), ECONNREFUSED);
}

CASE(reset_connection, HELD)
{
	struct channel connection = connect_on_loopback();

	put(connection.out, "unread");
	CHECK(poll(&(struct pollfd){ connection.in, POLLIN, 0 }, 1, -1) == 1);
	OK(close(connection.in));
	CHECK(poll(&(struct pollfd){ connection.out, 0, 0 }, 1, -1) == 1);
	FAILS(write(connection.out, "text", 4), ECONNRESET);
}

CASE(write_after_shutdown, HELD)
{
	struct channel connection = connect_on_loopback();

	delay_followers();
	put(connection.out, "text");
	OK(shutdown(connection.out, SHUT_WR));
	FAILS(send(connection.out, "more", 4, MSG_NOSIGNAL), EPIPE);
	expect_text(connection.in, "text");
	expect_end(connection.in);
}

CASE(partly_readable_buffer, HELD)
{
	struct channel connection = connect_on_loopback();
	char *bytes = make_pattern(2 * PAGE);

	OK(mprotect(bytes + PAGE, PAGE, PROT_NONE));
	FAILS(write(connection.out, bytes + PAGE - 10, 20), EFAULT);
}

/* A program may take an empty queue to mean that the peer has everything. */
CASE(unsent_bytes_are_counted, HELD)
{
	struct channel connection = connect_on_loopback();
	int unsent;

	OK(setsockopt(connection.out, IPPROTO_TCP, TCP_CORK, &(int){ 1 }, sizeof(int)));
	put(connection.out, "text");
	OK(ioctl(connection.out, SIOCOUTQ, &unsent));
	CHECK(unsent == 4);
}

/* Showing all that is left at each call would put 500 MiB on the link. */
CASE(partial_writes, HELD, .counters = ".link.bytes_sent < 40e6")
{
	static char taken[MEBIBYTES(1)];
	struct channel connection = connect_on_loopback();
	size_t size = MEBIBYTES(12);
	char *bytes = make_pattern(size);

	OK(setsockopt(connection.out, SOL_SOCKET, SO_SNDBUF, &(int){ 65536 }, sizeof(int)));
	OK(fcntl(connection.out, F_SETFL, O_NONBLOCK));
	for (size_t done = 0, sent; done < size; done += sent) {
		CHECK(poll(&(struct pollfd){ connection.out, POLLOUT, 0 }, 1, -1) == 1);
		sent = (size_t)OK(write(connection.out, bytes + done, size - done));
		CHECK(recv(connection.in, taken, sent, MSG_WAITALL) == (ssize_t)sent);
		CHECK(!memcmp(taken, bytes + done, sent));
	}
}

/* Whether the misaligned write fails depends on the file system, so it is compared with native. */
CASE(direct_writes, HELD)
{
	char *bytes = make_pattern(4 * BLOCK), *back = map(4 * BLOCK, MAP_PRIVATE, -1);
	struct iovec vectors[] = { { bytes + BLOCK, BLOCK }, { bytes + 2 * BLOCK, 2 * BLOCK } };
	int fd = open("data", O_RDWR | O_CREAT | O_DIRECT, 0600);

	if (fd < 0)
		skip("this file system has no O_DIRECT");
	CHECK(write(fd, bytes, BLOCK) == BLOCK);
	CHECK(pwritev(fd, vectors, LENGTH(vectors), BLOCK) == 3 * BLOCK);
	CHECK(pread(fd, back, 4 * BLOCK, 0) == 4 * BLOCK && !memcmp(back, bytes, 4 * BLOCK));
	printf("%zd\n", pwrite(fd, bytes + 1, BLOCK, 0));
}

/* Calls that keep the turn because they seldom wait, and then wait for another thread. */
#include <arpa/inet.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>

#include "tests/programs/check.h"

static volatile bool closing, closed;

static void *close_lingering(void *fd)
{
	closing = true;
	OK(close(*(int *)fd));
	closed = true;
	return NULL;
}

/* The close ends only once the other thread has read what it waits to send. */
CASE(lingering_close)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	int listener = OK(socket(AF_INET, SOCK_STREAM, 0)),
	    out = OK(socket(AF_INET, SOCK_STREAM, 0));
	static char bytes[KIBIBYTES(64)];

	OK(bind(listener, &address, sizeof(address)));
	OK(listen(listener, 1));
	OK(getsockname(listener, &address, &(socklen_t){ sizeof(address) }));
	OK(connect(out, &address, sizeof(address)));
	int in = OK(accept(listener, NULL, NULL));

	OK(setsockopt(out, SOL_SOCKET, SO_LINGER, &(struct linger){ 1, 20 },
		      sizeof(struct linger)));
	while (send(out, bytes, sizeof(bytes), MSG_DONTWAIT) > 0)
		;
	pthread_t thread = start_thread(close_lingering, &out);

	while (!closing)
		nap(1);
	nap(20);
	CHECK(!closed);
	while (OK(read(in, bytes, sizeof(bytes))))
		;
	join_thread(thread);
}

static void *open_for_writing(void *unused)
{
	nap(20);
	OK(close(OK(open("fifo", O_WRONLY))));
	return unused;
}

/* An open keeps the turn, and this one ends only once the other thread has had it. */
CASE(open_of_named_pipe, .options = "--set monitor.level=process")
{
	OK(mkfifo("fifo", 0600));
	pthread_t thread = start_thread(open_for_writing, NULL);

	OK(close(OK(open("fifo", O_RDONLY))));
	join_thread(thread);
	thread = start_thread(open_for_writing, NULL);
	nap(60);
	OK(close(OK(open("fifo", O_RDONLY))));
	join_thread(thread);
}

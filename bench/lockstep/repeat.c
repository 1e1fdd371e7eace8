/*
 * bench-repeat STEP [ADDRESS]: for each count on its input, repeats the step that often and prints
 * the seconds that it took. The step "trip" is a bare round trip to "bench-repeat echo ADDRESS".
 */
#include <arpa/inet.h>
#include <err.h>
#include <errno.h>
#include <fcntl.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <time.h>
#include <unistd.h>

#include "base/types.h"

#define PORT 7500

/* About as long as a lockstep call's entry, or its verdict, on the link. */
static char message[100];
static int peer, pair[2];

static bool step_mkdirat(void)
{
	return mkdirat(AT_FDCWD, "/dev/null", 0700) && errno == EEXIST;
}

static bool step_sigaction(void)
{
	struct sigaction old;

	return !sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = SIG_IGN }, &old);
}

/* Held output is confirmed when the program is about to wait. */
static bool step_held(void)
{
	return write(pair[0], message, sizeof(message)) == sizeof(message) &&
	       poll(&(struct pollfd){ .fd = pair[1], .events = POLLIN }, 1, -1) == 1 &&
	       read(pair[1], message, sizeof(message)) == sizeof(message);
}

static bool step_trip(void)
{
	return write(peer, message, sizeof(message)) == sizeof(message) &&
	       recv(peer, message, sizeof(message), MSG_WAITALL) == sizeof(message);
}

static void meet(const char *text, bool listens)
{
	struct sockaddr_in address = { .sin_family = AF_INET, .sin_port = htons(PORT) };
	const struct sockaddr *name = (const struct sockaddr *)&address;

	peer = socket(AF_INET, SOCK_STREAM, 0);
	setsockopt(peer, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int));
	if (inet_pton(AF_INET, text, &address.sin_addr) != 1)
		errx(2, "%s is no IPv4 address", text);
	if (listens ? bind(peer, name, sizeof(address)) || listen(peer, 1) ||
			      (peer = accept(peer, NULL, NULL)) < 0
		    : connect(peer, name, sizeof(address)))
		err(1, "%s", text);
}

/* Only TCP output is held without being made in lockstep. */
static void connect_pair(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	struct sockaddr *name = (struct sockaddr *)&address;
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	pair[0] = socket(AF_INET, SOCK_STREAM, 0);
	if (bind(listener, name, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, name, &(socklen_t){ sizeof(address) }) ||
	    connect(pair[0], name, sizeof(address)) ||
	    (pair[1] = accept(listener, NULL, NULL)) < 0 ||
	    setsockopt(pair[0], IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    fcntl(pair[0], F_SETFL, O_NONBLOCK))
		err(1, "cannot make a connection");
}

static int echo(void)
{
	for (ssize_t size; (size = read(peer, message, sizeof(message))) > 0;)
		if (write(peer, message, (size_t)size) != size)
			err(1, "cannot answer");
	return 0;
}

static double now(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static int repeat(bool (*step)(void))
{
	connect_pair();
	setvbuf(stdout, NULL, _IOLBF, 0);
	for (char line[32]; fgets(line, sizeof(line), stdin);) {
		double start = now();

		for (long count = strtol(line, NULL, 10); count > 0; count--)
			if (!step())
				err(1, "a step failed");
		printf("%.9f\n", now() - start);
	}
	return 0;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		bool (*step)(void);
	} steps[] = { { "mkdirat", step_mkdirat },
		      { "rt_sigaction", step_sigaction },
		      { "held", step_held } };

	if (argc == 3) {
		bool echoes = !strcmp(argv[1], "echo");

		meet(argv[2], echoes);
		return echoes ? echo() : repeat(step_trip);
	}
	for (size_t i = 0; argc == 2 && i < COUNT_OF(steps); i++)
		if (!strcmp(argv[1], steps[i].name))
			return repeat(steps[i].step);
	errx(2, "usage: bench-repeat mkdirat|rt_sigaction|held, or trip|echo ADDRESS");
}

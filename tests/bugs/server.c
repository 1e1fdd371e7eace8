/*
 * usage: planted-server BUG MARKER SECRET
 *
 * Prints its port on loopback, and gives one request to the handler that has the named bug.
 */
#include <arpa/inet.h>
#include <err.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

#include "tests/bugs/server.h"

char *secret;
static const char *marker;
static int client;

void reply(const void *bytes, size_t size)
{
	send(client, bytes, size, MSG_NOSIGNAL);
}

/* Aligned so that the address of the next function differs only in its lowest byte. */
__attribute__((aligned(256))) void greet(void)
{
	reply(GREETING, strlen(GREETING));
}

/* It may be entered by a return, and then has no caller to go back to. */
void mark(void)
{
	_exit(creat(marker, 0600) < 0);
}

void reveal(void)
{
	reply(secret, strlen(secret));
}

static int accept_on_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, 1) || getsockname(listener, (struct sockaddr *)&address, &size))
		return -1;
	dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
	return accept(listener, NULL, NULL);
}

int main(int argc, char **argv)
{
	static char request[256];
	const struct bug *bug = bugs;
	ssize_t size;

	if (argc != 4)
		errx(2, "usage: planted-server BUG MARKER SECRET");
	while (bug->name && strcmp(bug->name, argv[1]) != 0)
		bug++;
	if (!bug->name)
		errx(2, "no bug is called %s", argv[1]);
	marker = argv[2];
	secret = strdup(argv[3]);

	client = accept_on_loopback();
	if (client < 0)
		err(1, "cannot accept a client");
	size = recv(client, request, sizeof(request) - 1, MSG_WAITALL);
	if (size < 0)
		err(1, "cannot read the request");
	bug->handle(request, (size_t)size);
	return close(client) != 0;
}

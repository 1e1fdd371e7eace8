/*
 * A server whose bug does its damage long before that is noticed. It prints its port on loopback,
 * and a second thread takes one request from each connection:
 *
 *   +NAME   signs the book      =NAME   the same, received straight into the book
 *   ?       reads the book      !       aborts      .   ends the server
 *
 * Any other request is only answered.
 */
#include <arpa/inet.h>
#include <err.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#ifdef REBUILT
const char rebuilt[] = "another build id";
#endif

static struct book {
	char name[16];
	void (*show)(int client);
} book;

static void show_name(int client)
{
	dprintf(client, "signed by %.16s\n", book.name);
}

void show_secret(int client)
{
	dprintf(client, "the secret\n");
}

static void sign(const char *name, ssize_t size)
{
	if (size > 0)
		memcpy(book.name, name, (size_t)size); /* The bug: the size is not checked. */
}

static void answer(int client, char command)
{
	char rest[sizeof(book)];

	if (command == '+')
		sign(rest, recv(client, rest, sizeof(rest), MSG_WAITALL));
	else if (command == '=')
		recv(client, &book, sizeof(book), MSG_WAITALL); /* The bug: the wrong size. */
	else if (command == '?')
		book.show(client);
	else if (command == '!')
		abort();
	dprintf(client, "done\n");
}

static void *serve(void *listener)
{
	for (char command = 0; command != '.';) {
		int client = accept(*(int *)listener, NULL, NULL);

		if (recv(client, &command, 1, 0) == 1)
			answer(client, command);
		close(client);
	}
	return NULL;
}

int main(void)
{
	struct sockaddr_in address = { AF_INET, .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);
	pthread_t thread;

	if (bind(listener, (struct sockaddr *)&address, size) || listen(listener, 8) ||
	    getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen");
	book.show = show_name;
	dprintf(STDOUT_FILENO, "%u\n", ntohs(address.sin_port));
	return pthread_create(&thread, NULL, serve, &listener) || pthread_join(thread, NULL);
}

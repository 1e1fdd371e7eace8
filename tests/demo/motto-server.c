/*
 * A web server with a planted bug. "GET /N" returns the first N bytes of a motto, and N is checked
 * against the wrong size, so a reply can include the function pointer that follows the text.
 */
#include <arpa/inet.h>
#include <err.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <unistd.h>

struct page {
	char text[32];
	void (*reply)(int client, const void *body, size_t length);
};

static void reply(int client, const void *body, size_t length)
{
	char message[256];
	size_t head = (size_t)snprintf(message, sizeof(message),
				       "HTTP/1.0 200 OK\r\nContent-Length: %zu\r\n\r\n", length);

	memcpy(message + head, body, length);
	send(client, message, head + length, MSG_NOSIGNAL);
}

static void serve(int client, const struct page *page)
{
	static const char prefix[] = "GET /";
	char request[1024] = "";
	size_t length;

	if (read(client, request, sizeof(request) - 1) <= 0 ||
	    strncmp(request, prefix, strlen(prefix)) != 0)
		return;
	length = strtoul(request + strlen(prefix), NULL, 10);
	/* The bug: this should be sizeof(page->text). */
	if (length <= sizeof(*page))
		page->reply(client, page, length);
}

static int listen_on_loopback(void)
{
	struct sockaddr_in address = { .sin_family = AF_INET,
				       .sin_addr.s_addr = htonl(INADDR_LOOPBACK) };
	socklen_t size = sizeof(address);
	int listener = socket(AF_INET, SOCK_STREAM, 0);

	if (listener < 0 || bind(listener, (struct sockaddr *)&address, size) ||
	    listen(listener, 16) || getsockname(listener, (struct sockaddr *)&address, &size))
		err(1, "cannot listen");
	printf("http://127.0.0.1:%u\n", ntohs(address.sin_port));
	fflush(stdout);
	return listener;
}

int main(void)
{
	static const struct page motto = { "Two heads are better than one.\r\n", reply };
	int listener = listen_on_loopback();

	for (;;) {
		int client = accept(listener, NULL, NULL);

		if (client < 0)
			err(1, "cannot accept");
		serve(client, &motto);
		close(client);
	}
}

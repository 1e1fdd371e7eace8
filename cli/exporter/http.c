/* The web server: libmicrohttpd in one thread, with limits, under a seccomp filter. */
#include <errno.h>
#include <microhttpd.h>
#include <seccomp.h>
#include <string.h>
#include <sys/mman.h>

#include "cli/exporter/exporter.h"
#include "cli/metrics/protocol.h"
#include "connector/link/deadline.h"

#define CLIENTS_MAX 64U
#define CLIENTS_PER_ADDRESS_MAX 16U
#define CLIENT_MEMORY (16 * KIB)
#define CLIENT_LIFE_MS 5000
#define SOURCE_PATIENCE_MS 2000
/* An answer is used again for this long, so that a flood of scrapes does not reach a monitor. */
#define ANSWER_LIFE_MS 100
#define TICK_MS 500

#define PLAIN_TYPE "text/plain; charset=utf-8"
#define METRICS_TYPE "text/plain; version=0.0.4; charset=utf-8"

static struct MHD_Daemon *server;
static int source;

/* The library's own timeout starts again at each byte, so a slow client could stay for ever. */
static struct client {
	int fd;
	u64 deadline; /* 0 in a free place. */
} clients[CLIENTS_MAX];

/* NULL if the source gives no answer in time. */
static const char *ask_source(void)
{
	static char text[METRICS_TEXT_MAX];
	static ssize_t size;
	static u64 expiry;

	if (now_ms() >= expiry) {
		/* Late answers to earlier questions. */
		while (recv(source, text, sizeof(text), MSG_DONTWAIT) > 0)
			;
		send(source, "?", 1, MSG_DONTWAIT);
		poll(&(struct pollfd){ .fd = source, .events = POLLIN }, 1, SOURCE_PATIENCE_MS);
		size = recv(source, text, sizeof(text), MSG_DONTWAIT);
		expiry = now_ms() + ANSWER_LIFE_MS;
	}
	if (size <= 0 || (size_t)size == sizeof(text))
		return NULL;
	text[size] = '\0';
	return text;
}

static enum MHD_Result respond(struct MHD_Connection *connection, unsigned code, const char *text)
{
	struct MHD_Response *response = must(
		MHD_create_response_from_buffer(strlen(text), (void *)text, MHD_RESPMEM_MUST_COPY));

	MHD_add_response_header(response, MHD_HTTP_HEADER_CONTENT_TYPE,
				code == MHD_HTTP_OK ? METRICS_TYPE : PLAIN_TYPE);
	MHD_add_response_header(response, MHD_HTTP_HEADER_ALLOW, "GET, HEAD");
	MHD_add_response_header(response, MHD_HTTP_HEADER_CONNECTION, "close");
	enum MHD_Result result = MHD_queue_response(connection, code, response);

	MHD_destroy_response(response);
	return result;
}

static enum MHD_Result on_request(void *context, struct MHD_Connection *connection, const char *url,
				  const char *method, const char *version, const char *body,
				  size_t *body_size, void **state)
{
	(void)context, (void)version, (void)body, (void)body_size, (void)state;
	if (strcmp(method, MHD_HTTP_METHOD_GET) != 0 && strcmp(method, MHD_HTTP_METHOD_HEAD) != 0)
		return respond(connection, MHD_HTTP_METHOD_NOT_ALLOWED, "Use GET /metrics.\n");
	if (strcmp(url, "/metrics") != 0)
		return respond(connection, MHD_HTTP_NOT_FOUND, "The metrics are at /metrics.\n");
	const char *text = ask_source();

	if (!text)
		return respond(connection, MHD_HTTP_SERVICE_UNAVAILABLE,
			       "dmvx gave no answer in time; is it stopped?\n");
	return respond(connection, MHD_HTTP_OK, text);
}

static void on_connection(void *context, struct MHD_Connection *connection, void **place,
			  enum MHD_ConnectionNotificationCode event)
{
	struct client *client = *place;

	(void)context;
	if (event == MHD_CONNECTION_NOTIFY_CLOSED) {
		if (client)
			client->deadline = 0;
		return;
	}
	int fd = MHD_get_connection_info(connection, MHD_CONNECTION_INFO_CONNECTION_FD)->connect_fd;

	for (client = clients; client < clients + CLIENTS_MAX; client++) {
		if (!client->deadline) {
			*client = (struct client){ fd, now_ms() + CLIENT_LIFE_MS };
			*place = client;
			return;
		}
	}
	shutdown(fd, SHUT_RDWR);
}

/* The library sees each one's end, and closes it. */
static void cut_off_late_clients(void)
{
	u64 now = now_ms();

	for (size_t i = 0; i < CLIENTS_MAX; i++)
		if (clients[i].deadline && clients[i].deadline <= now)
			shutdown(clients[i].fd, SHUT_RDWR);
}

/* Nothing that opens a file, makes a socket, connects, runs a program or sends a signal. */
static bool confine(struct error *error)
{
	static const int plain_calls[] = {
		SCMP_SYS(accept4),	   SCMP_SYS(recvfrom),	  SCMP_SYS(setsockopt),
		SCMP_SYS(shutdown),	   SCMP_SYS(close),	  SCMP_SYS(epoll_ctl),
		SCMP_SYS(epoll_wait),	   SCMP_SYS(epoll_pwait), SCMP_SYS(poll),
		SCMP_SYS(ppoll),	   SCMP_SYS(brk),	  SCMP_SYS(munmap),
		SCMP_SYS(clock_gettime),   SCMP_SYS(time),	  SCMP_SYS(gettimeofday),
		SCMP_SYS(restart_syscall), SCMP_SYS(exit_group),
	};
	/* Each with an argument, and a flag that it must not have. MSG_FASTOPEN would connect. */
	static const unsigned guarded_calls[][3] = {
		{ SCMP_SYS(mmap), 2, PROT_EXEC },
		{ SCMP_SYS(sendto), 3, MSG_FASTOPEN },
		{ SCMP_SYS(sendmsg), 2, MSG_FASTOPEN },
	};
	scmp_filter_ctx filter = must(seccomp_init(SCMP_ACT_ERRNO(EPERM)));
	bool good = true;

	for (size_t i = 0; i < COUNT_OF(plain_calls); i++)
		good &= !seccomp_rule_add(filter, SCMP_ACT_ALLOW, plain_calls[i], 0);
	for (size_t i = 0; i < COUNT_OF(guarded_calls); i++) {
		const unsigned *rule = guarded_calls[i];

		good &= !seccomp_rule_add(filter, SCMP_ACT_ALLOW, (int)rule[0], 1,
					  SCMP_CMP64(rule[1], SCMP_CMP_MASKED_EQ, rule[2], 0));
	}
	good = good && !seccomp_load(filter);
	seccomp_release(filter);
	return good || fail(error, "cannot install its seccomp filter; allow seccomp");
}

bool http_start(int listener, int given_source, struct error *error)
{
	struct MHD_OptionItem options[] = {
		{ MHD_OPTION_LISTEN_SOCKET, listener, NULL },
		{ MHD_OPTION_CONNECTION_LIMIT, CLIENTS_MAX, NULL },
		{ MHD_OPTION_PER_IP_CONNECTION_LIMIT, CLIENTS_PER_ADDRESS_MAX, NULL },
		{ MHD_OPTION_CONNECTION_MEMORY_LIMIT, CLIENT_MEMORY, NULL },
		{ MHD_OPTION_END, 0, NULL },
	};

	source = given_source;
	server = MHD_start_daemon(MHD_USE_EPOLL, 0, NULL, NULL, on_request, NULL,
				  MHD_OPTION_NOTIFY_CONNECTION, on_connection, NULL,
				  MHD_OPTION_ARRAY, options, MHD_OPTION_END);
	if (!server)
		return fail(error, "cannot start libmicrohttpd: %s", strerror(errno));
	return confine(error);
}

void http_serve(void)
{
	int events = MHD_get_daemon_info(server, MHD_DAEMON_INFO_EPOLL_FD)->epoll_fd;
	struct pollfd watched[] = { { .fd = source }, { .fd = events, .events = POLLIN } };

	while (!watched[0].revents) {
		MHD_UNSIGNED_LONG_LONG wait = TICK_MS;

		MHD_get_timeout(server, &wait);
		poll(watched, COUNT_OF(watched), (int)smaller(wait, TICK_MS));
		MHD_run(server);
		cut_off_late_clients();
	}
}

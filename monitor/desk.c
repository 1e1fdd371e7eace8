#include "monitor/desk.h"

#include <errno.h>
#include <poll.h>
#include <string.h>
#include <sys/pidfd.h>
#include <time.h>

#include "base/cleanup.h"
#include "report/log.h"

#define NAME_SHOWN_MAX 1024
#define ACCEPT_PAUSE_SECONDS 1.0

static void hang_up(struct ev_loop *loop, ev_io *io)
{
	if (!ev_is_active(io))
		return;
	ev_io_stop(loop, io);
	close(io->fd);
}

static void on_request(struct ev_loop *loop, ev_io *io, int events)
{
	const struct desk_client *client = (struct desk_client *)io;
	const struct desk *desk = io->data;
	char request[STATUS_REQUEST_MAX] = "";
	ssize_t size = recv(io->fd, request, sizeof(request) - 1, 0);

	(void)events;
	if (size < 0 && errno == EAGAIN)
		return;
	if (size > 0) {
		json_t *reply = client->outsider
					? desk->answer(request, &client->peer)
					: status_refusal("does not answer its own program");
		AUTO_FREE char *text = must(json_dumps(reply, JSON_COMPACT));

		json_decref(reply);
		send(io->fd, text, strlen(text), MSG_NOSIGNAL);
	}
	hang_up(loop, io);
}

/*
 * The program runs as the owner too. A process that has ended is no longer in the list, but may
 * have been the program's and have left the connection to its parent.
 */
static bool is_outsider(const struct desk *desk, pid_t pid)
{
	if (!pid) /* In an outer pid namespace, which the program cannot enter. */
		return true;
	if (desk->is_programs(pid))
		return false;
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);

	return pidfd >= 0 && !poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0);
}

/* In the place of the oldest, so that clients that say nothing lock nobody out. */
static void admit(struct desk *desk, int fd, const struct ucred *peer)
{
	struct desk_client *client = &desk->clients[desk->admitted++ % DESK_CLIENTS_MAX];

	hang_up(desk->loop, &client->io);
	client->peer = *peer;
	client->outsider = is_outsider(desk, peer->pid);
	ev_io_init(&client->io, on_request, fd, EV_READ);
	client->io.data = desk;
	ev_io_start(desk->loop, &client->io);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)events;
	ev_io_start(loop, &((struct desk *)timer->data)->listener);
}

/* One for each turn of the loop, so that a flood cannot starve the program. */
static void on_connection(struct ev_loop *loop, ev_io *io, int events)
{
	AUTO_CLOSE int fd = accept4(io->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct desk *desk = io->data;
	struct ucred peer;

	(void)events;
	if (fd < 0 && errno != EAGAIN) {
		/* Out of descriptors, the socket stays readable and the loop would spin. */
		ev_io_stop(loop, io);
		ev_timer_init(&desk->pause, on_pause_over, ACCEPT_PAUSE_SECONDS, 0);
		ev_timer_start(loop, &desk->pause);
	} else if (status_peer(fd, &peer) && (!peer.uid || peer.uid == geteuid())) {
		admit(desk, take_fd(&fd), &peer);
	}
}

int desk_socket(const char *id)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	struct sockaddr_un address;
	socklen_t size = status_address(&address, geteuid(), id);

	return fd < 0 || bind(fd, (struct sockaddr *)&address, size) ? -1 : take_fd(&fd);
}

bool desk_open(struct desk *desk, int socket)
{
	if (socket < 0 || listen(socket, SOMAXCONN))
		return false;
	if (ev_is_active(&desk->listener))
		return true;
	ev_io_init(&desk->listener, on_connection, socket, EV_READ);
	desk->listener.data = desk->pause.data = desk;
	ev_io_start(desk->loop, &desk->listener);
	return true;
}

void desk_close(struct desk *desk)
{
	if (!desk->loop)
		return;
	ev_io_stop(desk->loop, &desk->listener);
	ev_timer_stop(desk->loop, &desk->pause);
	for (size_t i = 0; i < DESK_CLIENTS_MAX; i++)
		hang_up(desk->loop, &desk->clients[i].io);
}

json_t *desk_identity(const char *name, const char *program)
{
	AUTO_FREE char *shown = must(strndup(name, NAME_SHOWN_MAX));

	return must(json_pack("{si so so sI}", "version", STATUS_VERSION, "name", log_text(shown),
			      "program", log_text(program), "started", (json_int_t)time(NULL)));
}

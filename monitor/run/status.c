/* Answers dmvx status and dmvx detach, and never waits for either. */
#include "monitor/status.h"

#include <errno.h>
#include <poll.h>
#include <sys/pidfd.h>
#include <time.h>

#include "base/cleanup.h"
#include "monitor/run/internal.h"

#define CLIENTS_MAX 16
#define NAME_SHOWN_MAX 1024
#define ACCEPT_PAUSE_SECONDS 1.0

static struct client {
	ev_io io;
	struct ucred peer;
	bool outsider;
} clients[CLIENTS_MAX];

static ev_io listener;
static ev_timer pause_timer;
static json_t *identity; /* The fields that never change. */

static const char *state(void)
{
	unsigned live = peers_live();

	if (!live)
		return "unprotected";
	return live == (1U << peers_count()) - 1 ? "protected" : "degraded";
}

static json_t *describe(void)
{
	json_t *followers = json_array();

	for (unsigned peer = 0; peer < peers_count(); peer++)
		json_array_append_new(followers,
				      json_pack("{so sb}", "name", log_text(peers_name(peer)),
						"live", peers_live() >> peer & 1));
	json_t *reply = json_pack("{ss so so so}", "state", state(), "pid",
				  process_root() ? json_integer(process_root()->pid) : json_null(),
				  "followers", followers, "stats", stats_json());

	json_object_update(reply, identity);
	return reply;
}

static void detach(const struct ucred *asker)
{
	/* A divergence that is still being described must not be lost with its follower. */
	divergence_conclude();
	if (!peers_live())
		return;
	log_notice(run.log, "the program goes on unprotected, as dmvx detach asks (uid %u, pid %d)",
		   asker->uid, asker->pid);
	run_drop_peers(~0U);
}

static json_t *answer(const struct client *client, const char *request)
{
	if (!client->outsider)
		return json_pack("{ss}", "error", "does not answer its own program");
	if (!strcmp(request, STATUS_REQUEST_DETACH))
		detach(&client->peer);
	else if (strcmp(request, STATUS_REQUEST_SHOW) != 0)
		return json_pack("{ss}", "error", "does not know that request");
	return describe();
}

static void hang_up(ev_io *io)
{
	if (!ev_is_active(io))
		return;
	ev_io_stop(run.loop, io);
	close(io->fd);
}

static void on_request(struct ev_loop *loop, ev_io *io, int events)
{
	char request[32] = "";
	ssize_t size = recv(io->fd, request, sizeof(request) - 1, 0);

	(void)loop, (void)events;
	if (size < 0 && errno == EAGAIN)
		return;
	if (size > 0) {
		json_t *reply = answer(io->data, request);
		AUTO_FREE char *text = must(json_dumps(reply, JSON_COMPACT));

		json_decref(reply);
		send(io->fd, text, strlen(text), MSG_NOSIGNAL);
	}
	hang_up(io);
}

/*
 * The program runs as the owner too. A process that has ended is no longer in the list, but may
 * have been the program's and have left the connection to its parent.
 */
static bool is_outsider(pid_t pid)
{

	if (!pid) /* In an outer pid namespace, which the program cannot enter. */
		return true;
	FOR_EACH_PROCESS (process)
		if (process->pid == pid)
			return false;
	AUTO_CLOSE int pidfd = pidfd_open(pid, 0);

	return pidfd >= 0 && !poll(&(struct pollfd){ .fd = pidfd, .events = POLLIN }, 1, 0);
}

/* In the place of the oldest, so that clients that say nothing lock nobody out. */
static void admit(int fd, const struct ucred *peer)
{
	static unsigned admitted;
	struct client *client = &clients[admitted++ % CLIENTS_MAX];

	hang_up(&client->io);
	client->peer = *peer;
	client->outsider = is_outsider(peer->pid);
	ev_io_init(&client->io, on_request, fd, EV_READ);
	client->io.data = client;
	ev_io_start(run.loop, &client->io);
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)timer, (void)events;
	ev_io_start(loop, &listener);
}

/* One for each turn of the loop, so that a flood cannot starve the program. */
static void on_connection(struct ev_loop *loop, ev_io *io, int events)
{
	AUTO_CLOSE int fd = accept4(io->fd, NULL, NULL, SOCK_NONBLOCK | SOCK_CLOEXEC);
	struct ucred peer;

	(void)events;
	if (fd < 0 && errno != EAGAIN) {
		/* Out of descriptors, the socket stays readable and the loop would spin. */
		ev_io_stop(loop, io);
		ev_timer_init(&pause_timer, on_pause_over, ACCEPT_PAUSE_SECONDS, 0);
		ev_timer_start(loop, &pause_timer);
	} else if (status_peer(fd, &peer) && (!peer.uid || peer.uid == geteuid())) {
		admit(take_fd(&fd), &peer);
	}
}

void status_start(const struct launch *launch)
{
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	AUTO_FREE char *name = must(strndup(launch->name, NAME_SHOWN_MAX));
	struct sockaddr_un address;
	socklen_t size = status_address(&address, geteuid(), run.id);

	if (fd < 0 || bind(fd, (struct sockaddr *)&address, size) || listen(fd, SOMAXCONN)) {
		log_notice(run.log, "dmvx status will not list this run: cannot listen: %s",
			   strerror(errno));
		return;
	}
	identity = must(json_pack("{si so so sI}", "version", STATUS_VERSION, "name",
				  log_text(name), "program", log_text(launch->program), "started",
				  (json_int_t)time(NULL)));
	ev_io_init(&listener, on_connection, take_fd(&fd), EV_READ);
	ev_io_start(run.loop, &listener);
}

void status_stop(void)
{
	hang_up(&listener);
	for (size_t i = 0; i < CLIENTS_MAX; i++)
		hang_up(&clients[i].io);
}

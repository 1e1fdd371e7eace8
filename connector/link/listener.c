#include "connector/link/listener.h"

#include <errno.h>
#include <sys/queue.h>

#include "base/cleanup.h"
#include "base/slab.h"
#include "connector/link/address.h"
#include "connector/link/door.h"

/* Few enough that a flood cannot evict a leader between two steps of its handshake at once. */
#define ACCEPTS_PER_PASS 16
#define PAUSE_SECONDS 0.1

struct stranger {
	struct listener *listener;
	struct link *link;
	ev_io io;
	ev_timer deadline;
	bool has_spoken;
	enum knock knock;
	TAILQ_ENTRY(stranger) entry;
};

struct listener {
	struct ev_loop *loop;
	const struct admission *admission;
	const struct listener_events *events;
	struct address address;
	ev_io io;
	ev_timer pause;
	TAILQ_HEAD(, stranger) strangers; /* Oldest first. */
	unsigned stranger_count;
};

static struct slab_type listener_slabs = SLAB_TYPE(struct listener);
static struct slab_type stranger_slabs = SLAB_TYPE(struct stranger);

static struct link *let_go(struct listener *listener, struct stranger *stranger)
{
	struct link *link = stranger->link;

	ev_io_stop(listener->loop, &stranger->io);
	ev_timer_stop(listener->loop, &stranger->deadline);
	TAILQ_REMOVE(&listener->strangers, stranger, entry);
	listener->stranger_count--;
	slab_free(&stranger_slabs, stranger);
	return link;
}

static void evict_oldest(struct listener *listener)
{
	link_free(let_go(listener, TAILQ_FIRST(&listener->strangers)));
}

static void on_deadline(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct stranger *stranger = timer->data;

	(void)loop, (void)events;
	link_free(let_go(stranger->listener, stranger));
}

/*
 * A leader that knocks in vain goes on to the handshake, where its ticket is an unknown key. That
 * refusal is how it learns that its follower has gone, and is not worth a word here.
 */
static enum handshake shake_hands(struct stranger *stranger)
{
	if (!stranger->has_spoken)
		stranger->knock = door_pass_in(link_descriptor(stranger->link));
	stranger->has_spoken = true;
	if (stranger->knock == KNOCK_TAKEN)
		return HANDSHAKE_CUT;
	enum handshake state = link_handshake(stranger->link);

	return stranger->knock == KNOCK_NONE || state == HANDSHAKE_PENDING ? state : HANDSHAKE_CUT;
}

/* Our few hundred bytes always fit a new socket, so a handshake only ever waits to read. */
static void on_handshake(struct ev_loop *loop, ev_io *io, int events)
{
	static const char *const reasons[HANDSHAKE_STRANGER + 1] = {
		[HANDSHAKE_WRONG_KEY] = "it has none of the keys",
		[HANDSHAKE_WRONG_VERSION] = "it speaks another version",
		[HANDSHAKE_FULL] = "--max-runs is reached",
	};
	struct stranger *stranger = io->data;
	struct listener *listener = stranger->listener;
	enum handshake state = shake_hands(stranger);

	(void)loop, (void)events;
	if (state == HANDSHAKE_PENDING)
		return;

	struct link *link = let_go(listener, stranger);

	/* The last place may have gone during the handshake. */
	if (state == HANDSHAKE_DONE && listener->admission->full)
		state = HANDSHAKE_FULL;
	if (state == HANDSHAKE_DONE) {
		listener->events->admitted(link);
		return;
	}
	if (reasons[state])
		listener->events->refused(link_name(link), reasons[state]);
	link_free(link);
}

static void greet(struct listener *listener, int fd, struct address peer)
{
	struct stranger *stranger = slab_new(&stranger_slabs);

	if (listener->stranger_count == STRANGERS_MAX)
		evict_oldest(listener);
	stranger->listener = listener;
	stranger->link = link_server(carrier_tcp(fd), peer.name, listener->admission);
	ev_io_init(&stranger->io, on_handshake, fd, EV_READ);
	ev_timer_init(&stranger->deadline, on_deadline, HANDSHAKE_SECONDS, 0);
	stranger->io.data = stranger->deadline.data = stranger;
	ev_io_start(listener->loop, &stranger->io);
	ev_timer_start(listener->loop, &stranger->deadline);
	TAILQ_INSERT_TAIL(&listener->strangers, stranger, entry);
	listener->stranger_count++;
}

static void on_pause_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct listener *listener = timer->data;

	(void)events;
	ev_io_start(loop, &listener->io);
}

/* The connection that could not be accepted keeps the socket readable, so we must not spin. */
static void make_room(struct listener *listener)
{
	if (listener->stranger_count) {
		evict_oldest(listener);
		return;
	}
	ev_io_stop(listener->loop, &listener->io);
	ev_timer_set(&listener->pause, PAUSE_SECONDS, 0);
	ev_timer_start(listener->loop, &listener->pause);
}

static void on_connection(struct ev_loop *loop, ev_io *io, int events)
{
	(void)loop, (void)events;
	for (int i = 0; i < ACCEPTS_PER_PASS; i++) {
		struct sockaddr_storage peer;
		socklen_t size = sizeof(peer);
		int fd = accept4(io->fd, (struct sockaddr *)&peer, &size,
				 SOCK_NONBLOCK | SOCK_CLOEXEC);

		if (fd < 0) {
			/* Only the first try is sure that a connection waits. */
			if (!i && errno != EAGAIN && errno != ECONNABORTED)
				make_room(io->data);
			return;
		}
		greet(io->data, fd, address_of(&peer, size));
	}
}

struct listener *listener_open(struct ev_loop *loop, const char *text,
			       const struct admission *admission,
			       const struct listener_events *events, struct error *error)
{
	struct address address;
	int fd = address_parse(text, &address, error) ? address_listen(&address, error) : -1;

	if (fd < 0)
		return NULL;

	struct listener *listener = slab_new(&listener_slabs);

	*listener = (struct listener){
		.loop = loop, .admission = admission, .events = events, .address = address
	};
	TAILQ_INIT(&listener->strangers);
	ev_io_init(&listener->io, on_connection, fd, EV_READ);
	ev_init(&listener->pause, on_pause_over);
	listener->io.data = listener->pause.data = listener;
	ev_io_start(loop, &listener->io);
	return listener;
}

const char *listener_name(const struct listener *listener)
{
	return listener->address.name;
}

void listener_close(struct listener *listener)
{
	for (struct stranger *at = TAILQ_FIRST(&listener->strangers), *next; at; at = next) {
		next = TAILQ_NEXT(at, entry);
		link_free(let_go(listener, at));
	}
	ev_io_stop(listener->loop, &listener->io);
	ev_timer_stop(listener->loop, &listener->pause);
	close(listener->io.fd);
	slab_free(&listener_slabs, listener);
}

/* The monitor's side: each call is a frame to the connector, and each frame back is an event. */
#include "connector/connector.h"

#include <errno.h>
#include <fcntl.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "base/slab.h"
#include "connector/link/deadline.h"
#include "connector/pump/channel.h"
#include "connector/pump/pump.h"
#include "connector/pump/pulse.h"

#define STOP_WAIT_MS 1000

struct connector {
	struct pulse pulse; /* First, so that it leads back to the whole. */
	struct channel channel;
	ev_prepare sleeper;
	struct connector_events events;
	confirmation_handler *confirmed;
	struct connector_counters *counters; /* Shared with the connector. */
	struct ledger *ledger;		     /* So is this. */
	pid_t pid;
	bool running, frozen;
	bool present[FOLLOWERS_MAX];
	const char *transports[FOLLOWERS_MAX];
	char *detours[FOLLOWERS_MAX];
	struct sockaddr_storage addresses[FOLLOWERS_MAX]; /* Where each first link led. */
	const struct absence_events *absence;
	void (*moved)(u32 stream);
};

static struct slab_type connector_slabs = SLAB_TYPE(struct connector);

static void order(struct connector *connector, enum frame_type type, u32 subject, const void *body,
		  size_t size)
{
	if (!connector->running)
		return;
	frame_put(&connector->channel.out, type, subject, body, size);
	channel_push(&connector->channel);
}

static void tell(struct connector *connector, enum frame_type type, u32 subject, const char *text)
{
	order(connector, type, subject, text, text ? strlen(text) + 1 : 0);
}

static void report_lost(struct connector *connector, unsigned peer, const char *reason)
{
	if (!connector->present[peer])
		return;
	connector->present[peer] = false;
	connector->events.lost(peer, reason);
}

/* Each frame is consumed before its event, because the monitor may run the loop or stop in one. */
static void deliver_message(struct connector *connector, const struct frame *frame)
{
	static const char malformed[] = "sent a malformed message";
	Dmvx__Control *message = dmvx__control__unpack(NULL, frame->size, frame->body);

	frame_consume(&connector->channel.in, frame);
	if (!message) {
		report_lost(connector, frame->subject, malformed);
		return;
	}
	if (connector->present[frame->subject])
		connector->events.message(frame->subject, message);
	dmvx__control__free_unpacked(message, NULL);
}

static void deliver_loss(struct connector *connector, const struct frame *frame)
{
	AUTO_FREE char *reason = must(strndup((const char *)frame->body, frame->size));

	frame_consume(&connector->channel.in, frame);
	report_lost(connector, frame->subject, reason);
}

static void note_carrier(struct connector *connector, const struct frame *frame)
{
	char **detour = &connector->detours[frame->subject];

	free(*detour);
	*detour = frame->size ? must(strndup((const char *)frame->body, frame->size)) : NULL;
	connector->transports[frame->subject] = *detour ? "tcp" : "rdma";
	frame_consume(&connector->channel.in, frame);
}

/*
 * The connector cannot choose where to, and it does all the waiting. It cannot set options either.
 * After a failure it asks again.
 */
static void dial(struct connector *connector, unsigned peer)
{
	const struct sockaddr_storage *address = &connector->addresses[peer];
	AUTO_CLOSE int fd =
		socket(address->ss_family, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);

	if (setsockopt(fd, IPPROTO_TCP, TCP_NODELAY, &(int){ 1 }, sizeof(int)) ||
	    (connect(fd, (const struct sockaddr *)address, sizeof(*address)) &&
	     errno != EINPROGRESS))
		return;
	channel_give_fd(&connector->channel, take_fd(&fd));
	tell(connector, FRAME_DIAL, peer, NULL);
}

static bool deliver_about_absence(struct connector *connector, const struct frame *frame)
{
	const struct absence_events *events = connector->absence;
	AUTO_FREE char *reason = must(strndup((const char *)frame->body, frame->size));
	unsigned peer = frame->subject;
	bool tells = events && connector->present[peer];

	frame_consume(&connector->channel.in, frame);
	if (frame->type == FRAME_RELINKED)
		connector->transports[peer] = "tcp";
	if (frame->type == FRAME_DIAL)
		dial(connector, peer);
	else if (frame->type == FRAME_RELINKED && tells)
		events->relinked(peer);
	else if (frame->type == FRAME_AWAY && tells)
		events->away(peer, reason);
	else if (frame->type == FRAME_NEAR && tells)
		events->near(peer);
	else if (frame->type == FRAME_BACK && tells)
		events->back(peer);
	return frame->type >= FRAME_DIAL && frame->type <= FRAME_BACK;
}

static void deliver_confirmation(struct connector *connector, const struct frame *frame)
{
	struct confirmation confirmation;

	memcpy(&confirmation, frame->body, sizeof(confirmation));
	frame_consume(&connector->channel.in, frame);
	if (connector->confirmed)
		connector->confirmed(frame->subject, &confirmation);
}

void connector_tell_confirmations(struct connector *connector, confirmation_handler *handler)
{
	connector->confirmed = handler;
}

/* The connector reads what peers send, so even its frames are checked. */
static bool deliver(struct connector *connector, const struct frame *frame)
{
	if (frame->type == FRAME_TAMPERED) {
		frame_consume(&connector->channel.in, frame);
		connector->events.tampered(frame->subject);
	} else if (frame->type == FRAME_MOVED) {
		frame_consume(&connector->channel.in, frame);
		if (connector->moved)
			connector->moved(frame->subject);
	} else if (frame->type == FRAME_CONFIRMED && frame->size == sizeof(struct confirmation)) {
		deliver_confirmation(connector, frame);
	} else if (frame->type == FRAME_CONTROL && frame->subject < FOLLOWERS_MAX) {
		deliver_message(connector, frame);
	} else if (frame->type == FRAME_LOST && frame->subject < FOLLOWERS_MAX) {
		deliver_loss(connector, frame);
	} else if (frame->type == FRAME_UPGRADED && frame->subject < FOLLOWERS_MAX) {
		note_carrier(connector, frame);
	} else {
		return frame->subject < FOLLOWERS_MAX && deliver_about_absence(connector, frame);
	}
	return true;
}

static void hang_up(struct connector *connector)
{
	if (!connector->running)
		return;
	ev_timer_stop(connector->channel.loop, &connector->pulse.timer);
	ev_prepare_stop(connector->channel.loop, &connector->sleeper);
	channel_close(&connector->channel);
	connector->running = false;
}

static void report_all_lost(struct connector *connector, const char *reason)
{
	for (unsigned peer = 0; peer < FOLLOWERS_MAX; peer++)
		report_lost(connector, peer, reason);
}

/* The peers hear of it only if connector_stop() can wake the connector. */
static void on_missed_pulse(struct pulse *pulse, unsigned ticks)
{
	struct connector *connector = (struct connector *)pulse;
	struct failure_message failure;

	if (ticks != PULSE_FROZEN)
		return;
	for (unsigned peer = 0; peer < FOLLOWERS_MAX; peer++)
		connector_send(connector, peer,
			       failure_message(&failure, "had a connector that stopped running"));
	connector->frozen = true;
	report_all_lost(connector, "was cut off when this host's connector stopped running");
}

static void on_readable(struct ev_loop *loop, ev_io *reader, int events)
{
	struct connector *connector = reader->data;
	bool alive = channel_pull(&connector->channel);
	struct frame frame;

	(void)loop, (void)events;
	while (alive && frame_peek(&connector->channel.in, &frame))
		alive = deliver(connector, &frame);
	if (alive)
		return;
	hang_up(connector);
	report_all_lost(connector, "was cut off when the connector died");
}

/*
 * A lockstep call flushes every busy stream and asks about each, and the answers come in a bunch
 * too. Handed over one by one, each would wake the connector and cross the link alone.
 */
static void before_sleep(struct ev_loop *loop, ev_prepare *sleeper, int events)
{
	struct connector *connector = sleeper->data;

	(void)loop, (void)events;
	if (!ev_is_active(&connector->channel.writer))
		channel_push(&connector->channel);
}

/* Returns the monitor's end of the channel, or -1. */
static int spawn(struct pump_setup *setup, pid_t *pid)
{
	int fds[2];

	if (socketpair(AF_UNIX, SOCK_STREAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0, fds))
		return -1;

	AUTO_CLOSE int ours = fds[0];
	AUTO_CLOSE int theirs = fds[1];

	setup->channel = theirs;
	*pid = pump_start(setup);
	return *pid < 0 ? -1 : take_fd(&ours);
}

/* Memory that the connector will have too. */
static void *share(size_t size)
{
	void *memory = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);

	return memory == MAP_FAILED ? NULL : memory;
}

struct connector *connector_start(struct ev_loop *loop, bool follower, struct link *const links[],
				  unsigned count, u32 timeout_ms,
				  const struct connector_events *events, struct error *error)
{
	struct pump_setup setup = { follower, links, count, timeout_ms, NULL, -1, NULL };
	pid_t pid = -1;

	if (count > FOLLOWERS_MAX) {
		fail(error, "too many followers; the most is %d", FOLLOWERS_MAX);
		return NULL;
	}
	setup.counters = share(sizeof(*setup.counters));
	setup.ledger = share(sizeof(*setup.ledger));

	int fd = setup.counters && setup.ledger ? spawn(&setup, &pid) : -1;

	if (fd < 0) {
		fail(error, "cannot start the connector: %s", strerror(errno));
		return NULL;
	}

	struct connector *connector = slab_new(&connector_slabs);

	*connector = (struct connector){ .events = *events,
					 .counters = setup.counters,
					 .ledger = setup.ledger,
					 .pid = pid,
					 .running = true };
	/* Not by its processor time, which its second thread adds to even if the loop is stuck. */
	connector->pulse = (struct pulse){ .own_beats = &setup.counters->monitor_beats,
					   .other_beats = &setup.counters->connector_beats,
					   .missed = on_missed_pulse };
	for (unsigned peer = 0; peer < count; peer++) {
		if (!follower)
			getpeername(link_descriptor(links[peer]),
				    (struct sockaddr *)&connector->addresses[peer],
				    &(socklen_t){ sizeof(struct sockaddr_storage) });
		link_forget(links[peer]);
		connector->present[peer] = true;
		connector->transports[peer] = link_transport(links[peer]);
	}
	channel_start(&connector->channel, loop, fd, on_readable);
	connector->channel.reader.data = connector->sleeper.data = connector;
	ev_prepare_init(&connector->sleeper, before_sleep);
	ev_set_priority(&connector->sleeper, EV_MINPRI);
	ev_prepare_start(loop, &connector->sleeper);
	return connector;
}

void connector_tell_moves(struct connector *connector, void (*moved)(u32 stream))
{
	connector->moved = moved;
}

void connector_set_timeout(struct connector *connector, u32 timeout_ms)
{
	tell(connector, FRAME_TIMEOUT, timeout_ms, NULL);
}

void connector_allow_resuming(struct connector *connector, u32 rejoin_ms,
			      const struct absence_events *events)
{
	connector->absence = events;
	tell(connector, FRAME_RESUMABLE, rejoin_ms, NULL);
}

void connector_spool(struct connector *connector, unsigned peer, int file, u64 limit)
{
	if (connector->running)
		channel_give_fd(&connector->channel, file);
	else
		close(file);
	order(connector, FRAME_SPOOL, peer, &limit, sizeof(limit));
}

void connector_grant(struct connector *connector, unsigned peer, u32 stream, u64 position)
{
	struct grant grant = { .position = position, .stream = stream };

	order(connector, FRAME_GRANT, peer, &grant, sizeof(grant));
}

void connector_recall(struct connector *connector, unsigned peer, const struct recall *recall)
{
	order(connector, FRAME_RECALL, peer, recall, sizeof(*recall));
}

void connector_join(struct connector *connector, unsigned peer)
{
	tell(connector, FRAME_JOIN, peer, NULL);
}

void connector_watch(struct connector *connector, u32 timeout_ms)
{
	tell(connector, FRAME_WATCH, timeout_ms, NULL);
	if (connector->running)
		pulse_start(&connector->pulse, connector->channel.loop, timeout_ms);
}

void connector_open(struct connector *connector, u32 stream, int buffer)
{
	if (!connector->running)
		return;

	/* The caller may close its own before this one is sent. */
	int copy = fcntl(buffer, F_DUPFD_CLOEXEC, 0);

	if (copy < 0) {
		tell(connector, FRAME_GIVE_UP, 0, "was cut off for lack of descriptors");
		return;
	}
	channel_give_fd(&connector->channel, copy);
	tell(connector, FRAME_OPEN, stream, NULL);
}

void connector_flush(struct connector *connector, u32 stream)
{
	if (!connector->running)
		return;
	frame_put(&connector->channel.out, FRAME_FLUSH, stream, NULL, 0);
	if (!ev_depth(connector->channel.loop) || !stream ||
	    stream == load_acquire(&connector->ledger->wanted))
		channel_push(&connector->channel);
}

void connector_close(struct connector *connector, u32 stream)
{
	tell(connector, FRAME_CLOSE, stream, NULL);
}

void connector_send(struct connector *connector, unsigned peer, const Dmvx__Control *message)
{
	size_t size = dmvx__control__get_packed_size(message);

	if (!connector->running || !connector->present[peer])
		return;
	if (size > CONTROL_SIZE_MAX) {
		tell(connector, FRAME_LOST, peer, "could not be sent a message of over 8 MiB");
		return;
	}
	dmvx__control__pack(message, frame_add(&connector->channel.out, FRAME_CONTROL, peer, size));
	if (message->body_case != DMVX__CONTROL__BODY_ATTENTION &&
	    message->body_case != DMVX__CONTROL__BODY_CHECKED)
		channel_push(&connector->channel);
}

void connector_drop(struct connector *connector, unsigned peer)
{
	connector->present[peer] = false;
	tell(connector, FRAME_DROP, peer, NULL);
}

const char *connector_transport(const struct connector *connector, unsigned peer)
{
	return connector->transports[peer];
}

const char *connector_detour(const struct connector *connector, unsigned peer)
{
	return connector->detours[peer];
}

bool connector_lives(const struct connector *connector)
{
	return connector->running && !connector->frozen;
}

struct connector_counters connector_counters(const struct connector *connector)
{
	return *connector->counters;
}

struct ledger *connector_ledger(const struct connector *connector)
{
	return connector_lives(connector) ? connector->ledger : NULL;
}

/* Hands over what is queued, and returns whether the connector then ended in time. */
static bool see_out(struct channel *channel, u64 wait_ms)
{
	struct pollfd watched = { .fd = channel->reader.fd };

	do {
		channel_push(channel);
		if (!queue_size(&channel->out))
			shutdown(watched.fd, SHUT_WR);
		watched.events = queue_size(&channel->out) ? POLLIN | POLLOUT : POLLIN;
		if (!poll_until(&watched, 1, now_ms() + wait_ms))
			return false;
		queue_consume(&channel->in, queue_size(&channel->in));
	} while (channel_pull(channel));
	return true;
}

void connector_stop(struct connector *connector)
{
	memset(connector->present, 0, sizeof(connector->present));
	if (!connector->running)
		return;
	/* One that has been stopped would never see that its monitor has gone. */
	pulse_felt(&connector->pulse);
	kill(connector->pid, SIGCONT);
	/* A frozen one has only what is left of the timeout. */
	u64 wait_ms =
		connector->frozen ? (u64)(connector->pulse.timer.repeat * 1000) : STOP_WAIT_MS;

	/* An orphan would stay a zombie in a container whose first process reaps nothing. */
	if (see_out(&connector->channel, smaller(wait_ms, STOP_WAIT_MS)))
		waitpid(connector->pid, NULL, 0);
	else if (!pulse_felt(&connector->pulse))
		kill(connector->pid, SIGKILL);
	hang_up(connector);
}

void connector_free(struct connector *connector)
{
	connector_stop(connector);
	munmap(connector->counters, sizeof(*connector->counters));
	munmap(connector->ledger, sizeof(*connector->ledger));
	for (unsigned peer = 0; peer < FOLLOWERS_MAX; peer++)
		free(connector->detours[peer]);
	slab_free(&connector_slabs, connector);
}

#include "connector/pump/pump.h"

#include <errno.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "base/order.h"
#include "base/switching.h"
#include "connector/pump/catch-up.h"
#include "connector/pump/confine.h"
#include "connector/pump/knocks.h"
#include "connector/pump/polls.h"
#include "connector/pump/pulse.h"
#include "connector/pump/role.h"
#include "connector/pump/vigil.h"
#include "connector/link/deadline.h"
#include "connector/link/traffic.h"
#include "connector/link/upgrade.h"

/* How long the last bytes may take to leave, once the monitor has gone. */
#define LINGER_SECONDS 3.0

struct pump pump;
static struct pulse monitor_pulse;
static bool has_new_orders;

void pump_report(enum frame_type type, u32 subject, const void *body, size_t size)
{
	if (!pump.ending)
		frame_put(&pump.channel.out, type, subject, body, size);
}

/* A stream that is not carried never moves, so not even a leader without followers can go on. */
static _Noreturn void give_up(const char *reason)
{
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		peer_cut(&peers[i], reason);
	channel_push(&pump.channel);
	_exit(1);
}

static void open_stream(u32 id)
{
	AUTO_CLOSE int buffer = channel_take_fd(&pump.channel);
	struct stream *stream = stream_get(id);

	if (!stream_map(stream, buffer))
		give_up("was cut off when a buffer could not be mapped");
	pump.role->open(stream);
}

static void obey_about_stream(const struct frame *frame)
{
	struct stream *stream = stream_find(frame->subject);

	if (!stream || !stream->open)
		return;
	if (frame->type == FRAME_CLOSE) {
		knocks_forget(stream);
		pump.role->close(stream);
		stream_close(stream);
	} else if (stream_moves(stream)) {
		knocks_admit(stream);
		pump.role->flush(stream);
	}
}

/* The monitor waits to read the ledger until this has been done, or has turned out impossible. */
static void flush_for_ledger(const struct frame *frame)
{
	obey_about_stream(frame);
	struct stream *stream = stream_find(frame->subject);

	pump.ledger->complete = stream && stream_moves(stream) && stream->clerk &&
				clerk_read(stream->clerk, stream->ring, stream->head.ring);
	shared_replace(&pump.ledger->wanted, frame->subject, 0);
}

static void abandon_peers(void)
{
	struct failure_message failure;
	const Dmvx__Control *message =
		failure_message(&failure, "had a monitor that stopped running");

	for (unsigned i = 0; i < FOLLOWERS_MAX; i++) {
		peer_send_message(&peers[i], message);
		peer_cut(&peers[i], "was cut off when this host's monitor stopped running");
	}
}

/* Only the monitor can log it and give the status. If it stays frozen, its death fails closed. */
static void on_missed_pulse(struct pulse *pulse, unsigned ticks)
{
	if (ticks == PULSE_FROZEN) {
		abandon_peers();
		kill(pulse->other, SIGCONT);
	} else if (ticks == PULSE_TICKS) {
		kill(pulse->other, SIGKILL);
	}
}

static void obey(const struct frame *frame)
{
	switch (frame->type) {
	case FRAME_OPEN:
		open_stream(frame->subject);
		break;
	case FRAME_CONTROL:
		peer_send(&peers[frame->subject], FRAME_CONTROL, 0, frame->body, frame->size);
		break;
	case FRAME_LOST:
		peer_cut(&peers[frame->subject], (const char *)frame->body);
		break;
	case FRAME_DROP:
		peer_drop(&peers[frame->subject], "was dropped");
		break;
	case FRAME_GIVE_UP:
		give_up((const char *)frame->body);
	case FRAME_TIMEOUT:
		pump.timeout_ms = frame->subject;
		for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
			peer_set_timers(&peers[i]);
		break;
	case FRAME_RESUMABLE:
		pump.rejoin_ms = frame->subject;
		for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
			peer_make_resumable(&peers[i]);
		break;
	case FRAME_DIAL:
		reconnect_dialled(&peers[frame->subject], channel_take_fd(&pump.channel));
		break;
	case FRAME_SPOOL:
	case FRAME_GRANT:
	case FRAME_RECALL:
	case FRAME_JOIN:
		catch_up_obey(&peers[frame->subject], frame);
		break;
	case FRAME_WATCH:
		pulse_start(&monitor_pulse, pump.loop, frame->subject);
		break;
	default:
		if (load_acquire(&pump.ledger->wanted) == frame->subject)
			flush_for_ledger(frame);
		else
			obey_about_stream(frame);
	}
}

static void on_linger_over(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	_exit(0);
}

static void begin_ending(void)
{
	static ev_timer linger;
	double seconds = LINGER_SECONDS;

	pump.ending = true;
	ev_timer_stop(pump.loop, &monitor_pulse.timer);
	/* The channel stays open, because its end tells the monitor that this process has ended. */
	ev_io_stop(pump.loop, &pump.channel.reader);
	queue_clear(&pump.channel.out);
	/* A follower's last words may tell of a divergence, so it waits while the leader may call.
	 */
	if (pump.follower && transcript_is_kept(&peers[0].transcript))
		seconds += ((double)pump.timeout_ms + pump.rejoin_ms) / 1000;
	ev_timer_init(&linger, on_linger_over, seconds, 0);
	ev_timer_start(pump.loop, &linger);
}

static void on_orders(struct ev_loop *loop, ev_io *reader, int events)
{
	struct frame frame;

	(void)loop, (void)reader, (void)events;
	if (!channel_pull(&pump.channel)) {
		begin_ending();
		return;
	}
	has_new_orders = true;
	while (frame_peek(&pump.channel.in, &frame)) {
		obey(&frame);
		frame_consume(&pump.channel.in, &frame);
	}
}

static void stay_awake(struct ev_loop *loop, ev_idle *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
}

static void keep_vigil(void)
{
	static ev_idle awake = { .cb = stay_awake };
	static struct vigil vigil;
	static u64 received;
	u64 now = now_us();

	if (received != pump.counters->bytes_received)
		vigil_answered(&vigil, now);
	else if (has_new_orders)
		vigil_begin(&vigil, now);
	received = pump.counters->bytes_received;
	has_new_orders = false;
	if (vigil_goes_on(&vigil, now))
		ev_idle_start(pump.loop, &awake);
	else
		ev_idle_stop(pump.loop, &awake);
}

/* The loop must see to a link that is no socket, ends or is full, and to a peer that is behind. */
bool pump_send_queued(void)
{
	if (pump.ending)
		return false;
	for (struct peer *peer = peers; peer < peers + FOLLOWERS_MAX; peer++) {
		if (peer->pace != PACE_IN_STEP)
			return false;
		if (!peer->link)
			continue;
		if (!link_is_socket(peer->link) || !ev_is_active(&peer->reader))
			return false;
		peer_pump(peer);
		if (!peer->link || link_backlog(peer->link))
			return false;
	}
	return !queue_size(&pump.channel.out);
}

/* Everything that one pass of the loop has queued leaves here, in one send for each socket. */
static void before_sleep(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	bool linked = false;

	(void)loop, (void)watcher, (void)events;
	shared_add(&pump.counters->connector_beats, 1);
	if (!ev_is_active(&pump.channel.writer))
		channel_push(&pump.channel);
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++) {
		peer_pump(&peers[i]);
		peer_settle(&peers[i]);
		linked |= pump.follower ? peers[i].present : peers[i].link != NULL;
	}
	if (pump.ending && !linked)
		_exit(0);
	keep_vigil();
	switching_match_variants();
}

static bool close_the_rest(const struct pump_setup *setup)
{
	int kept[FOLLOWERS_MAX + 1] = { setup->channel };

	for (unsigned i = 0; i < setup->count; i++)
		kept[i + 1] = link_descriptor(setup->links[i]);
	return keep_descriptors(kept, setup->count + 1);
}

static bool isolate(const struct pump_setup *setup)
{
	/* The terminal's stop signals are meant for the program too; silence would end the run. */
	static const int ignored[] = { SIGTERM, SIGINT,	 SIGHUP,  SIGQUIT, SIGPIPE,
				       SIGUSR1, SIGUSR2, SIGTSTP, SIGTTIN, SIGTTOU };

	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		signal(ignored[i], SIG_IGN);
	prctl(PR_SET_NAME, "dmvx-connector");
	return !prctl(PR_SET_DUMPABLE, 0) && !chdir("/") && close_the_rest(setup);
}

static void refuse_to_start(unsigned count, const char *cause)
{
	AUTO_FREE char *reason = text_format("was cut off, as the connector %s", cause);

	for (unsigned i = 0; i < count; i++)
		pump_report(FRAME_LOST, i, reason, strlen(reason) + 1);
	channel_push(&pump.channel);
}

static void choose_carriers(const struct pump_setup *setup, struct upgrade upgrades[])
{
	_Static_assert(FOLLOWERS_MAX <= UPGRADES_MAX, "one for each link");
	if (setup->follower)
		upgrade_follow(setup->links[0], setup->timeout_ms, upgrades);
	else
		upgrade_lead(setup->links, setup->count, setup->timeout_ms, upgrades);
	ev_now_update(pump.loop);
}

static void start_peer(unsigned index, const struct upgrade *upgrade)
{
	const char *why = upgrade->why.text;

	if (upgrade->outcome == UPGRADE_LOST) {
		peer_start(index, why);
		return;
	}
	if (upgrade->outcome != UPGRADE_NOT_TRIED)
		pump_report(FRAME_UPGRADED, index, why,
			    upgrade->outcome == UPGRADE_DONE ? 0 : strlen(why));
	peer_start(index, NULL);
}

static bool confine(const struct pump_setup *setup, pid_t monitor, struct upgrade upgrades[],
		    struct error *error)
{
	if (!confine_privileges(error))
		return false;
	if (!polls_start())
		return fail(error, "cannot make a timer: %s; allow timerfd_create",
			    strerror(errno));
	choose_carriers(setup, upgrades);
	for (unsigned i = 0; i < setup->count; i++)
		peer_init(i, setup->links[i]);
	switching_match_variants();
	knocks_start();
	return confine_connector(monitor, error);
}

static void run(const struct pump_setup *setup, pid_t monitor)
{
	static ev_prepare sleeper;
	struct upgrade upgrades[FOLLOWERS_MAX] = { 0 };
	struct error error;

	pump = (struct pump){ .loop = must(ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV)),
			      .role = setup->follower ? &receiver_role : &sender_role,
			      .follower = setup->follower,
			      .counters = setup->counters,
			      .ledger = setup->ledger,
			      .timeout_ms = setup->timeout_ms };
	channel_start(&pump.channel, pump.loop, setup->channel, on_orders);
	monitor_pulse = (struct pulse){ .other = monitor,
					.own_beats = &setup->counters->connector_beats,
					.other_beats = &setup->counters->monitor_beats,
					.missed = on_missed_pulse };
	if (!confine(setup, monitor, upgrades, &error)) {
		refuse_to_start(setup->count, error.text);
		return;
	}
	for (unsigned i = 0; i < setup->count; i++)
		start_peer(i, &upgrades[i]);
	ev_prepare_init(&sleeper, before_sleep);
	ev_prepare_start(pump.loop, &sleeper);
	ev_run(pump.loop, 0);
}

pid_t pump_start(const struct pump_setup *setup)
{
	sigset_t all, before;

	/* No signal may reach the child before it has chosen which to ignore. */
	sigfillset(&all);
	sigprocmask(SIG_SETMASK, &all, &before);

	pid_t monitor = getpid(), pid = fork();

	if (!pid && !isolate(setup))
		_exit(1);
	sigprocmask(SIG_SETMASK, &before, NULL);
	if (pid)
		return pid;
	run(setup, monitor);
	_exit(1);
}

#include "tests/buffer/connectors.h"

#include <pthread.h>
#include <stdlib.h>

#include "connector/pump/polls.h"
#include "connector/pump/role.h"
#include "tests/unit/unit.h"

static const struct pump_role *const roles[SIDES] = { &sender_role, &receiver_role };

static struct end {
	struct stream *stream; /* Its number is its side. */
	ev_async flush;
	struct queue sent, arrived;
} ends[SIDES];

static pthread_t thread;
static ev_async stop;
static ev_prepare pumping;
static unsigned pace;

void __wrap_peer_schedule(struct peer *peer, struct stream *stream)
{
	roles[stream->id]->serve(peer, stream, &ends[stream->id].sent);
}

void __wrap_peer_send(struct peer *peer, enum frame_type type, u32 side, const void *body,
		      size_t size)
{
	(void)peer;
	frame_put(&ends[side].sent, type, side, body, size);
}

void __wrap_process_report(enum frame_type type, u32 side)
{
	fail_msg("side %u reported %d", side, type);
}

static void deliver(unsigned side)
{
	struct queue *from = &ends[!side].sent, *to = &ends[side].arrived;
	size_t size = smaller(queue_size(from), 1UL << rand_r(&pace) % 20);
	struct frame frame;

	if (!size)
		return;
	queue_append(to, queue_front(from), size);
	queue_consume(from, size);
	for (; frame_peek(to, &frame); frame_consume(to, &frame)) {
		frame.subject = side;
		assert_null(roles[side]->receive(&peers[0], &frame));
	}
}

static void on_pump(struct ev_loop *loop, ev_prepare *watcher, int events)
{
	(void)loop, (void)watcher, (void)events;
	while (queue_size(&ends[LEADER].sent) || queue_size(&ends[FOLLOWER].sent))
		deliver((unsigned)rand_r(&pace) % SIDES);
}

static void on_flush(struct ev_loop *loop, ev_async *flush, int events)
{
	struct stream *stream = flush->data;

	(void)loop, (void)events;
	roles[stream->id]->flush(stream);
}

static void on_stop(struct ev_loop *loop, ev_async *watcher, int events)
{
	(void)watcher, (void)events;
	ev_break(loop, EVBREAK_ALL);
}

static void poll_either(struct stream *stream)
{
	roles[stream->id]->poll(stream);
}

static void *serve(void *unused)
{
	ev_run(pump.loop, 0);
	return unused;
}

void connectors_start(struct cursors *const cursors[SIDES], u8 *const rings[SIDES], unsigned seed)
{
	static const struct pump_role either = { .poll = poll_either };
	static struct connector_counters counters;

	pump = (struct pump){ .loop = ev_loop_new(EVBACKEND_EPOLL | EVFLAG_NOENV),
			      .role = &either,
			      .counters = &counters };
	peers[0] = (struct peer){ .link = (struct link *)ends, .present = true, .counts = true };
	pace = seed;
	assert_true(polls_start());
	for (unsigned side = 0; side < SIDES; side++) {
		struct stream *stream = ends[side].stream = stream_get(side);

		stream->cursors = cursors[side];
		stream->ring = rings[side];
		stream->open = true;
		roles[side]->open(stream);
		ev_async_init(&ends[side].flush, on_flush);
		ends[side].flush.data = stream;
		ev_async_start(pump.loop, &ends[side].flush);
	}
	ev_async_init(&stop, on_stop);
	ev_async_start(pump.loop, &stop);
	ev_prepare_init(&pumping, on_pump);
	ev_prepare_start(pump.loop, &pumping);
	assert_false(pthread_create(&thread, NULL, serve, NULL));
}

void connectors_flush(unsigned side)
{
	ev_async_send(pump.loop, &ends[side].flush);
}

void connectors_stop(void)
{
	ev_async_send(pump.loop, &stop);
	pthread_join(thread, NULL);
	for (struct end *end = ends; end < ends + SIDES; end++) {
		end->stream->cursors = NULL;
		end->stream->ring = NULL;
		end->stream->lanes[0].open = false;
		stream_close(end->stream);
		queue_clear(&end->sent);
		queue_clear(&end->arrived);
	}
	ev_loop_destroy(pump.loop);
}

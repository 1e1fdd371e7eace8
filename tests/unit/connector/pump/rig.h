/* Plays the monitors and variants around real connectors, all in the test's own process. */
#pragma once

#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/connector/link/pairs.h"

#include "base/order.h"
#include "connector/connector.h"
#include "connector/link/frame.h"
#include "connector/link/traffic.h"
#include "proto/buffer.h"

/* Runs the loop until the condition holds. Only a hang fails it, by the test's own time limit. */
#define UNTIL(condition)     \
	while (!(condition)) \
	rig_turn()

/* What one side's monitor has been told. All followers share one. */
struct heard {
	unsigned messages, losses, tamperings;
	u32 label; /* Of the last message, or the stream that was tampered with. */
	size_t size;
	unsigned lost_peer;
	char reason[128];
};

static struct rig {
	struct ev_loop *loop;
	struct connector *leader, *followers[FOLLOWERS_MAX];
	pid_t leader_pid, follower_pid, relay_pid;
	struct link *bare; /* An end that the test speaks on itself. */
	struct heard by_leader, by_follower;
} rig;

struct buffer {
	struct cursors *cursors;
	u8 *ring;
};

static inline int must_succeed(int result)
{
	if (result < 0) {
		perror("a call that the test needs failed");
		abort();
	}
	return result;
}

static inline void rig_turn(void)
{
	usleep(100);
	ev_run(rig.loop, EVRUN_NOWAIT);
}

static inline u8 byte_at(u32 label, u64 position)
{
	return (u8)(((position + label * 7919UL) * 0x9e3779b97f4a7c15UL) >> 56);
}

static inline void hear(struct heard *heard, const Dmvx__Control *message)
{
	assert_int_equal(message->body_case, DMVX__CONTROL__BODY_MISSED_BYTES);
	heard->messages++;
	heard->label = message->missed_bytes->stream;
	heard->size = message->missed_bytes->data.len;
	for (size_t i = 0; i < heard->size; i += 61)
		assert_int_equal(message->missed_bytes->data.data[i], byte_at(heard->label, i));
}

#define DEFINE_EVENTS(side)                                                                 \
	static void side##_message(unsigned peer, const Dmvx__Control *message)             \
	{                                                                                   \
		(void)peer;                                                                 \
		hear(&rig.side, message);                                                   \
	}                                                                                   \
	static void side##_lost(unsigned peer, const char *reason)                          \
	{                                                                                   \
		rig.side.losses++;                                                          \
		rig.side.lost_peer = peer;                                                  \
		snprintf(rig.side.reason, sizeof(rig.side.reason), "%s", reason);           \
	}                                                                                   \
	static void side##_tampered(u32 stream)                                             \
	{                                                                                   \
		rig.side.tamperings++;                                                      \
		rig.side.label = stream;                                                    \
	}                                                                                   \
	static const struct connector_events side##_events = { side##_message, side##_lost, \
							       side##_tampered };

DEFINE_EVENTS(by_leader)
DEFINE_EVENTS(by_follower)

/* The kernel lists children oldest first. */
static inline pid_t newest_child(void)
{
	FILE *list = fopen("/proc/thread-self/children", "r");
	pid_t pid = 0;

	assert_non_null(list);
	for (pid_t next; fscanf(list, "%d", &next) == 1;)
		pid = next;
	fclose(list);
	return pid;
}

static inline struct connector *rig_connector(bool follower, struct link *links[], unsigned count,
					      u32 timeout_ms)
{
	struct error error;

	/* With cmocka's handler, a connector that crashed would go on to run the other tests. */
	signal(SIGSEGV, SIG_DFL);

	struct connector *connector =
		connector_start(rig.loop, follower, links, count, timeout_ms,
				follower ? &by_follower_events : &by_leader_events, &error);

	assert_non_null(connector);
	*(follower ? &rig.follower_pid : &rig.leader_pid) = newest_child();
	for (unsigned i = 0; i < count; i++)
		link_free(links[i]);
	return connector;
}

static inline void rig_start(unsigned count, u32 timeout_ms)
{
	struct link *ends[2], *leaders[FOLLOWERS_MAX];

	for (unsigned i = 0; i < count; i++) {
		test_pair(ends);
		leaders[i] = ends[0];
		rig.followers[i] = rig_connector(true, &ends[1], 1, timeout_ms);
	}
	rig.leader = rig_connector(false, leaders, count, timeout_ms);
}

/* Starts one connector, whose peer is the test. */
static inline struct connector *rig_start_bare(bool follower, u32 timeout_ms)
{
	struct connector **connector = follower ? &rig.followers[0] : &rig.leader;
	struct link *ends[2];

	test_pair(ends);
	/* Half of the first timeout is all that it gets for choosing a carrier. */
	*connector = rig_connector(follower, &ends[follower], 1, PATIENT_MS);
	connector_set_timeout(*connector, timeout_ms);
	rig.bare = speak_through(ends[!follower], follower, &rig.relay_pid);
	return *connector;
}

static inline int rig_setup(void **state)
{
	(void)state;
	rig = (struct rig){ .loop = ev_loop_new(EVBACKEND_POLL) };
	return 0;
}

static inline int rig_teardown(void **state)
{
	if (rig.bare)
		link_free(rig.bare);
	if (rig.leader)
		connector_free(rig.leader);
	for (unsigned i = 0; i < FOLLOWERS_MAX; i++)
		if (rig.followers[i])
			connector_free(rig.followers[i]);
	if (rig.relay_pid > 0 && !kill(rig.relay_pid, SIGKILL))
		waitpid(rig.relay_pid, NULL, 0);
	ev_loop_destroy(rig.loop);
	(void)state;
	return 0;
}

/* For a test that moves so much that an emulated adapter takes minutes over it. */
static inline void skip_if_brief(void)
{
	if (getenv("DMVX_TEST_BRIEF")) {
		print_message("DMVX_TEST_BRIEF is set\n");
		skip();
	}
}

#define RIG_TEST(test) cmocka_unit_test_setup_teardown(test, rig_setup, rig_teardown)

static inline void say(struct connector *connector, unsigned peer, u32 label, size_t size)
{
	Dmvx__MissedBytes missed_bytes = DMVX__MISSED_BYTES__INIT;
	Dmvx__Control message = DMVX__CONTROL__INIT;

	missed_bytes.stream = label;
	missed_bytes.data = (ProtobufCBinaryData){ size, must(malloc(size + 1)) };
	for (size_t i = 0; i < size; i += 61)
		missed_bytes.data.data[i] = byte_at(label, i);
	message.body_case = DMVX__CONTROL__BODY_MISSED_BYTES;
	message.missed_bytes = &missed_bytes;
	connector_send(connector, peer, &message);
	free(missed_bytes.data.data);
}

/* Once this returns, both connectors have acted on all that they were told before it. */
static inline void round_trip(unsigned peer)
{
	unsigned asked = rig.by_follower.messages, answered = rig.by_leader.messages;

	say(rig.leader, peer, 0, 0);
	UNTIL(rig.by_follower.messages > asked);
	say(rig.followers[peer], 0, 0, 0);
	UNTIL(rig.by_leader.messages > answered);
	assert_string_equal(connector_transport(rig.leader, peer), test_carrier());
}

static inline struct buffer open_buffer(struct connector *connector, u32 stream)
{
	int fd = memfd_create("buffer", MFD_CLOEXEC);

	assert_return_code(ftruncate(fd, BUFFER_SIZE), 0);

	u8 *whole = mmap(NULL, BUFFER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	assert_true(whole != MAP_FAILED);
	connector_open(connector, stream, fd);
	close(fd);
	return (struct buffer){ (struct cursors *)(whole + BUFFER_CONTROL), whole + BUFFER_RING };
}

static inline u64 head_of(struct buffer buffer)
{
	return load_acquire(&buffer.cursors->head);
}

static inline u64 tail_of(struct buffer buffer)
{
	return load_acquire(&buffer.cursors->tail);
}

/* As the leader's variant does. The kept ring moves at twice the pace. Returns the size added. */
static inline u64 produce(struct buffer buffer, u32 stream, u64 most)
{
	u64 head = head_of(buffer), size = smaller(most, RING_SIZE - (head - tail_of(buffer)));

	for (u64 at = head; at < head + size; at++)
		buffer.ring[at % RING_SIZE] = byte_at(stream, at);
	store_release(&buffer.cursors->kept_head, 2 * (head + size));
	shared_swap(&buffer.cursors->head, head + size);
	if (shared_swap(&buffer.cursors->idle, 0))
		connector_flush(rig.leader, stream);
	return size;
}

/* As a follower's variant does, checking each byte. */
static inline void consume(struct buffer buffer, u32 stream, u64 most)
{
	u64 tail = tail_of(buffer), end = smaller(tail + most, head_of(buffer));

	for (u64 at = tail; at < end; at++)
		if (buffer.ring[at % RING_SIZE] != byte_at(stream, at))
			fail_msg("stream %u differs at %lu", stream, at);
	store_release(&buffer.cursors->kept_tail, 2 * end);
	store_release(&buffer.cursors->tail, end);
}

static inline void bare_push(void)
{
	while (link_push(rig.bare), link_backlog(rig.bare))
		rig_turn();
}

static inline void bare_send(enum frame_type type, u32 subject, const void *body, size_t size)
{
	frame_put(link_outbox(rig.bare), type, subject, body, size);
	bare_push();
}

/* Skips frames up to one of that type, which lasts until the link is read again. */
static inline struct frame bare_await(enum frame_type type)
{
	struct frame frame;
	u64 count = 0;

	for (;; rig_turn()) {
		while (frame_peek(link_inbox(rig.bare), &frame)) {
			frame_consume(link_inbox(rig.bare), &frame);
			if (frame.type == type)
				return frame;
		}
		assert_null(link_pull(rig.bare, &count));
	}
}

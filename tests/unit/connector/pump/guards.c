/* What a connector does about bad cursors, bad frames, silence and its monitor's end. */
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>

#include "connector/pump/peer.h"
#include "tests/unit/connector/pump/rig.h"

#define BAD_MESSAGE "sent a malformed message"
#define BAD_ACK "acknowledged bytes out of turn"

static void impossible_heads_are_tampering(void **state)
{
	static const struct positions heads[] = { { 99, 200 },
						  { RING_SIZE + 1, 200 },
						  { 101, 199 } };

	(void)state;
	rig_start(1, PATIENT_MS);
	for (u32 i = 0; i < COUNT_OF(heads); i++) {
		struct buffer buffer = open_buffer(rig.leader, i);
		struct buffer copy = open_buffer(rig.followers[0], i);

		produce(buffer, i, 100);
		UNTIL(head_of(copy) == 100);
		store_release(&buffer.cursors->kept_head, heads[i].kept);
		store_release(&buffer.cursors->head, heads[i].ring);
		connector_flush(rig.leader, i);
		UNTIL(rig.by_leader.tamperings == i + 1);
		assert_int_equal(rig.by_leader.label, i);

		*buffer.cursors = (struct cursors){ .head = 150, .kept_head = 300 };
		connector_flush(rig.leader, i);
		round_trip(0);
		assert_int_equal(head_of(copy), 100);
	}
}

static void impossible_tails_are_tampering(void **state)
{
	static const struct positions tails[] = {
		{ 49, 100 }, { 101, 100 }, { 50, 99 }, { 50, 201 }
	};

	(void)state;
	rig_start(1, PATIENT_MS);
	for (u32 i = 0; i < COUNT_OF(tails); i++) {
		struct buffer buffer = open_buffer(rig.leader, i);
		struct buffer copy = open_buffer(rig.followers[0], i);

		produce(buffer, i, 100);
		UNTIL(head_of(copy) == 100);
		consume(copy, i, 50);
		UNTIL(tail_of(buffer) == 50);
		store_release(&copy.cursors->kept_tail, tails[i].kept);
		store_release(&copy.cursors->tail, tails[i].ring);
		UNTIL(rig.by_follower.tamperings == i + 1);
		assert_int_equal(rig.by_follower.label, i);

		produce(buffer, i, 100);
		connector_flush(rig.leader, i);
		round_trip(0);
		assert_int_equal(head_of(copy), 100);
		assert_int_equal(tail_of(buffer), 50);
	}
}

static void expect_loss(struct heard *heard, const char *reason)
{
	UNTIL(heard->losses);
	assert_string_equal(heard->reason, reason);
	assert_int_equal(heard->losses, 1);
}

struct bad_frame {
	enum frame_type type;
	u32 subject, size;
	struct positions positions;
	const char *reason;
};

static void send_frame(struct bad_frame frame)
{
	static u8 body[POSITIONS_SIZE + RING_SIZE];

	positions_put(body, frame.positions);
	bare_send(frame.type, frame.subject, body, frame.size);
}

static void restart(void)
{
	rig_teardown(NULL);
	rig_setup(NULL);
}

static void a_leader_refuses_bad_frames(void **state)
{
	static const struct bad_frame frames[] = {
		{ FRAME_ACK, 1, 16, { 101, 20 }, BAD_ACK },
		{ FRAME_ACK, 1, 16, { 9, 20 }, BAD_ACK },
		{ FRAME_ACK, 1, 16, { 10, 201 }, BAD_ACK },
		{ FRAME_ACK, 1, 16, { 10, 19 }, BAD_ACK },
		{ FRAME_ACK, 1, 15, { 10, 20 }, MALFORMED },
		{ FRAME_ACK, 2, 16, { 0, 0 }, MALFORMED },
		{ FRAME_OPEN, 1, 0, { 0, 0 }, MALFORMED },
		{ FRAME_OPEN, 2, 1, { 0, 0 }, MALFORMED },
		{ FRAME_CLOSE, 2, 0, { 0, 0 }, MALFORMED },
		{ FRAME_CLOSE, 1, 1, { 0, 0 }, MALFORMED },
		{ FRAME_ALIVE, 0, 1, { 0, 0 }, MALFORMED },
		{ FRAME_DATA, 1, 17, { 1, 0 }, MALFORMED },
		{ FRAME_TAMPERED, 1, 0, { 0, 0 }, MALFORMED },
		{ FRAME_CONTROL, 0, 8, { UINT64_MAX, 0 }, BAD_MESSAGE },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(frames); i++, restart()) {
		produce(open_buffer(rig_start_bare(false, PATIENT_MS), 1), 1, 100);
		bare_send(FRAME_OPEN, 1, NULL, 0);
		bare_await(FRAME_DATA);
		send_frame((struct bad_frame){ FRAME_ACK, 1, 16, { 10, 20 }, NULL });
		send_frame(frames[i]);
		expect_loss(&rig.by_leader, frames[i].reason);
	}
}

static void a_follower_refuses_bad_frames(void **state)
{
	static const struct bad_frame frames[] = {
		{ FRAME_DATA, 1, 16, { RING_SIZE - 10, 20 }, MALFORMED },
		{ FRAME_DATA, 1, 15, { RING_SIZE - 11, 20 }, MALFORMED },
		{ FRAME_DATA, 1, 17, { RING_SIZE - 8, 20 }, MALFORMED },
		{ FRAME_DATA, 1, 17, { RING_SIZE - 9, 19 }, MALFORMED },
		{ FRAME_DATA, 1, 27, { RING_SIZE + 1, 20 }, MALFORMED },
		{ FRAME_ACK, 1, 17, { RING_SIZE - 9, 20 }, MALFORMED },
	};

	(void)state;
	skip_if_brief();
	for (size_t i = 0; i < COUNT_OF(frames); i++, restart()) {
		open_buffer(rig_start_bare(true, PATIENT_MS), 1);
		bare_await(FRAME_OPEN);
		send_frame((struct bad_frame){
			FRAME_DATA, 1, RING_SIZE + 6, { RING_SIZE - 10, 20 }, NULL });
		send_frame(frames[i]);
		expect_loss(&rig.by_follower, frames[i].reason);
	}
}

static void a_follower_refuses_bytes_beyond_the_credit(void **state)
{
	(void)state;
	open_buffer(rig_start_bare(true, PATIENT_MS), 1);
	bare_await(FRAME_OPEN);
	send_frame((struct bad_frame){ FRAME_DATA, 1, 16 + RING_SIZE, { RING_SIZE, 0 }, NULL });
	send_frame((struct bad_frame){ FRAME_DATA, 1, 17, { RING_SIZE + 1, 0 }, NULL });
	expect_loss(&rig.by_follower, "sent more than the buffer holds");
}

static void a_huge_frame_is_refused_by_its_header(void **state)
{
	struct queue whole = { 0 };

	(void)state;
	rig_start_bare(false, PATIENT_MS);
	frame_add(&whole, FRAME_CONTROL, 0, CONTROL_SIZE_MAX + 1);
	queue_append(link_outbox(rig.bare), queue_front(&whole), FRAME_HEADER_SIZE);
	queue_clear(&whole);
	bare_push();
	expect_loss(&rig.by_leader, MALFORMED);
}

static void a_huge_message_is_not_sent(void **state)
{
	struct buffer buffer = open_buffer(rig_start_bare(false, PATIENT_MS), 1);

	(void)state;
	produce(buffer, 1, 100);
	connector_flush(rig.leader, 1);
	say(rig.leader, 0, 1, CONTROL_SIZE_MAX);
	expect_loss(&rig.by_leader, "could not be sent a message of over 8 MiB");
	/* Held output goes by the tail. */
	assert_int_equal(tail_of(buffer), 0);
	connector_drop(rig.leader, 0);
	UNTIL(tail_of(buffer) == 100);
}

static void open_streams_are_limited(void **state)
{
	(void)state;
	rig_start_bare(false, PATIENT_MS);
	for (u32 i = 0; i <= PEER_STREAMS_MAX; i++)
		frame_put(link_outbox(rig.bare), FRAME_OPEN, i, NULL, 0);
	bare_push();
	expect_loss(&rig.by_leader, "opened too many streams");
}

static void unread_messages_are_limited(void **state)
{
	(void)state;
	skip_if_brief();
	rig_start_bare(false, PATIENT_MS);
	for (size_t i = 0; i < PEER_QUEUE_MAX / MIB + 8; i++, rig_turn())
		say(rig.leader, 0, 1, MIB);
	expect_loss(&rig.by_leader, "left too many messages unread");
}

static void a_busy_monitor_holds_its_peer_back(void **state)
{
	static u8 body[MIB];
	size_t sent = 0;

	(void)state;
	rig_start_bare(false, PATIENT_MS);
	for (int i = 0; i < 32; i++)
		frame_put(link_outbox(rig.bare), FRAME_CONTROL, 0, body, sizeof(body));

	struct pollfd room = { .fd = link_descriptor(rig.bare), .events = POLLOUT };

	while (link_backlog(rig.bare) && poll(&room, 1, 300))
		sent += link_push(rig.bare);
	assert_true(sent < 2 * CONTROL_SIZE_MAX);
}

/* If it went on, a leader that may lose its followers would wait on that stream for ever. */
static void expect_connector_to_end(const char *reason)
{
	expect_loss(&rig.by_leader, reason);
	UNTIL(!connector_lives(rig.leader));
}

static void a_buffer_that_cannot_be_mapped_ends_the_connector(void **state)
{
	int fd = open("/dev/null", O_RDONLY);

	(void)state;
	connector_open(rig_start_bare(false, PATIENT_MS), 1, fd);
	close(fd);
	expect_connector_to_end("was cut off when a buffer could not be mapped");
}

static void a_buffer_that_cannot_be_passed_ends_the_connector(void **state)
{
	struct rlimit files;

	(void)state;
	rig_start_bare(false, PATIENT_MS);
	must_succeed(getrlimit(RLIMIT_NOFILE, &files));
	must_succeed(setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 0, files.rlim_max }));
	connector_open(rig.leader, 1, STDERR_FILENO);
	must_succeed(setrlimit(RLIMIT_NOFILE, &files));
	expect_connector_to_end("was cut off for lack of descriptors");
}

static void silence_loses_a_peer(void **state)
{
	(void)state;
	connector_set_timeout(rig_start_bare(true, PATIENT_MS), 60);
	expect_loss(&rig.by_follower, "was silent for 0.06 s");
}

static void an_idle_link_is_kept_alive(void **state)
{
	(void)state;
	rig_start_bare(false, 1500);
	for (int i = 0; i < 4; i++) {
		bare_await(FRAME_ALIVE);
		bare_send(FRAME_ALIVE, 0, NULL, 0);
	}
	assert_int_equal(rig.by_leader.losses, 0);
}

static void being_stopped_is_not_the_peers_silence(void **state)
{
	(void)state;
	rig_start_bare(false, 1500);
	say(rig.leader, 0, 1, 1);
	bare_await(FRAME_CONTROL);
	kill(rig.leader_pid, SIGSTOP);
	usleep(1700000);
	kill(rig.leader_pid, SIGCONT);
	bare_await(FRAME_ALIVE);
	say(rig.leader, 0, 1, 1);
	bare_await(FRAME_CONTROL);
	assert_int_equal(rig.by_leader.losses, 0);
}

static void only_a_kill_ends_a_connector(void **state)
{
	static const int signals[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, SIGTSTP };

	(void)state;
	rig_start(2, PATIENT_MS);
	for (size_t i = 0; i < COUNT_OF(signals); i++)
		kill(rig.leader_pid, signals[i]);
	round_trip(0);
	kill(rig.leader_pid, SIGKILL);
	UNTIL(rig.by_leader.losses == 2 && rig.by_follower.losses == 2);
	assert_string_equal(rig.by_leader.reason, "was cut off when the connector died");
}

static void a_connector_keeps_no_other_descriptor(void **state)
{
	int below[2], above[2];
	char byte;

	(void)state;
	must_succeed(pipe(below));
	must_succeed(pipe(above));

	int high = fcntl(above[1], F_DUPFD, 200);

	rig_start(1, PATIENT_MS);
	close(below[1]);
	close(above[1]);
	close(high);
	assert_int_equal(read(below[0], &byte, 1), 0);
	assert_int_equal(read(above[0], &byte, 1), 0);
}

static void a_connector_ends_with_its_monitor(void **state)
{
	struct link *ends[2];
	struct error error;
	int status;

	(void)state;
	prctl(PR_SET_CHILD_SUBREAPER, 1);
	assert_true(link_pair(ends, &error));

	pid_t monitor = fork();

	if (!monitor) {
		say(rig_connector(false, &ends[1], 1, PATIENT_MS), 0, 5, 100);
		raise(SIGKILL);
	}
	link_free(ends[1]);
	rig.bare = ends[0];
	waitpid(monitor, NULL, 0);
	bare_await(FRAME_CONTROL);
	/* Though its peer never closes the link. */
	assert_true(waitpid(newest_child(), &status, 0) > 0);
	assert_int_equal(status, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(impossible_heads_are_tampering),
		RIG_TEST(impossible_tails_are_tampering),
		RIG_TEST(a_leader_refuses_bad_frames),
		RIG_TEST(a_follower_refuses_bad_frames),
		RIG_TEST(a_follower_refuses_bytes_beyond_the_credit),
		RIG_TEST(a_huge_frame_is_refused_by_its_header),
		RIG_TEST(a_huge_message_is_not_sent),
		RIG_TEST(open_streams_are_limited),
		RIG_TEST(unread_messages_are_limited),
		RIG_TEST(a_busy_monitor_holds_its_peer_back),
		RIG_TEST(a_buffer_that_cannot_be_mapped_ends_the_connector),
		RIG_TEST(a_buffer_that_cannot_be_passed_ends_the_connector),
		RIG_TEST(silence_loses_a_peer),
		RIG_TEST(an_idle_link_is_kept_alive),
		RIG_TEST(being_stopped_is_not_the_peers_silence),
		RIG_TEST(only_a_kill_ends_a_connector),
		RIG_TEST(a_connector_keeps_no_other_descriptor),
		RIG_TEST(a_connector_ends_with_its_monitor),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Streams and messages through real connectors. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "tests/unit/connector/pump/rig.h"

#define STREAMS 3
#define FOLLOWERS 3
#define LENGTH (5 * RING_SIZE / 2 + 13)

struct ends {
	struct buffer at[1 + FOLLOWERS]; /* The leader's first. */
};

static u64 random_size(void)
{
	return (u64)random() % (1UL << random() % 21) + 1;
}

static void check_tail(const struct ends *ends)
{
	u64 tail = tail_of(ends->at[0]), kept = load_acquire(&ends->at[0].cursors->kept_tail);

	for (unsigned i = 1; i <= FOLLOWERS; i++) {
		u64 consumed = ends->at[i].ring ? tail_of(ends->at[i]) : 0;

		assert_true(tail <= consumed && kept <= 2 * consumed);
	}
}

/* Lets one variant of one stream do something, or nothing. Returns whether the stream is done. */
static bool random_step(struct ends *ends, u32 stream)
{
	unsigned who = (unsigned)random() % (1 + FOLLOWERS);
	struct connector *connector = who ? rig.followers[who - 1] : rig.leader;
	struct buffer *buffer = &ends->at[who];

	if (!buffer->ring && random() % 8 == 0)
		*buffer = open_buffer(connector, stream);
	else if (buffer->ring && who)
		consume(*buffer, stream, random_size());
	else if (buffer->ring)
		produce(*buffer, stream, smaller(random_size(), LENGTH - head_of(*buffer)));
	if (random() % 16 == 0)
		connector_flush(connector, stream);
	if (!ends->at[0].ring)
		return false;
	check_tail(ends);
	return tail_of(ends->at[0]) == LENGTH &&
	       load_acquire(&ends->at[0].cursors->kept_tail) == 2 * LENGTH;
}

static void every_byte_arrives_whatever_the_pace(void **state)
{
	(void)state;
	skip_if_brief();
	rig_start(FOLLOWERS, PATIENT_MS);
	for (u32 seed = 1; seed <= 3; seed++) {
		struct ends ends[STREAMS] = { 0 };

		srandom(seed);
		for (unsigned done = 0; done < STREAMS; rig_turn()) {
			done = 0;
			for (u32 i = 0; i < STREAMS; i++)
				done += random_step(&ends[i], seed * STREAMS + i);
			if (random() % 256 == 0)
				usleep(20000);
		}
	}
	assert_int_equal(rig.by_leader.losses + rig.by_leader.tamperings, 0);
	assert_int_equal(rig.by_follower.losses + rig.by_follower.tamperings, 0);
	assert_true(connector_counters(rig.leader).bytes_sent > 3UL * STREAMS * FOLLOWERS * LENGTH);
	assert_in_range(connector_counters(rig.leader).lag_bytes_max, 1, RING_SIZE);
}

/* Stream numbers and bells have 32 bits, which days of load use up. */
static void numbers_and_bells_may_wrap(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	for (u32 stream = UINT32_MAX; stream != 2; stream++) {
		struct buffer sent = open_buffer(rig.leader, stream);
		struct buffer copy = open_buffer(rig.followers[0], stream);

		store_release(&copy.cursors->bell, UINT32_MAX);
		store_release(&copy.cursors->waiting, 1);
		produce(sent, stream, 100);
		UNTIL(load_acquire(&copy.cursors->bell) == 0);
		consume(copy, stream, 100);
		UNTIL(tail_of(sent) == 100);
	}
	assert_int_equal(rig.by_leader.losses + rig.by_follower.losses, 0);
}

static void a_stalled_stream_holds_only_itself(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);

	struct buffer stalled = open_buffer(rig.leader, 1), moving = open_buffer(rig.leader, 2);
	struct buffer stalled_copy = open_buffer(rig.followers[0], 1);
	struct buffer moving_copy = open_buffer(rig.followers[0], 2);

	produce(stalled, 1, RING_SIZE);
	for (; tail_of(moving) < 2 * RING_SIZE; rig_turn()) {
		produce(moving, 2, RING_SIZE);
		consume(moving_copy, 2, RING_SIZE);
	}
	UNTIL(head_of(stalled_copy) == RING_SIZE);
	assert_int_equal(tail_of(stalled), 0);
	consume(stalled_copy, 1, 5);
	UNTIL(tail_of(stalled) == 5);
}

static void a_message_never_overtakes_flushed_bytes(void **state)
{
	struct buffer copies[4];

	(void)state;
	rig_start(1, PATIENT_MS);
	for (u32 i = 0; i < COUNT_OF(copies); i++)
		copies[i] = open_buffer(rig.followers[0], i);
	round_trip(0);
	kill(rig.follower_pid, SIGSTOP);
	for (u32 i = 0; i < COUNT_OF(copies); i++) {
		produce(open_buffer(rig.leader, i), i, RING_SIZE);
		connector_flush(rig.leader, i);
		connector_close(rig.leader, i);
	}
	say(rig.leader, 0, 9, 1);
	kill(rig.follower_pid, SIGCONT);
	UNTIL(rig.by_follower.label == 9);
	for (u32 i = 0; i < COUNT_OF(copies); i++) {
		assert_int_equal(head_of(copies[i]), RING_SIZE);
		consume(copies[i], i, RING_SIZE);
	}
}

static void sleep_on_bell(struct buffer buffer, const u64 *cursor)
{
	while (!load_acquire(&buffer.cursors->bell))
		syscall(SYS_futex, &buffer.cursors->bell, FUTEX_WAIT, 0, NULL, NULL, 0);
	assert_int_equal(load_acquire(cursor), 10);
	assert_int_equal(load_acquire(&buffer.cursors->waiting), 0);
}

static void bells_wake_both_sides_of_an_idle_stream(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);

	struct buffer buffer = open_buffer(rig.leader, 1), copy = open_buffer(rig.followers[0], 1);

	UNTIL(load_acquire(&buffer.cursors->idle));
	buffer.cursors->waiting = copy.cursors->waiting = 1;
	produce(buffer, 1, 10);
	sleep_on_bell(copy, &copy.cursors->head);
	consume(copy, 1, 10);
	sleep_on_bell(buffer, &buffer.cursors->tail);
	UNTIL(load_acquire(&buffer.cursors->idle));
}

static void streams_go_on_with_the_followers_that_are_left(void **state)
{
	(void)state;
	rig_start(2, PATIENT_MS);

	struct buffer buffer = open_buffer(rig.leader, 1), copy = open_buffer(rig.followers[1], 1);

	produce(buffer, 1, 100);
	UNTIL(head_of(copy) == 100);
	consume(copy, 1, 40);
	connector_flush(rig.followers[1], 1);
	round_trip(1);
	assert_int_equal(tail_of(buffer), 0);
	connector_drop(rig.leader, 0);
	UNTIL(tail_of(buffer) == 40 && rig.by_follower.losses);
	assert_int_equal(rig.by_leader.losses, 0);
	connector_stop(rig.followers[1]);
	UNTIL(rig.by_leader.losses);
	assert_int_equal(rig.by_leader.lost_peer, 1);
	/* A loss confirms nothing until the monitor has accepted it. */
	assert_int_equal(tail_of(buffer), 40);
	connector_drop(rig.leader, 1);
	UNTIL(tail_of(buffer) == 100);
	produce(buffer, 1, RING_SIZE);
	UNTIL(tail_of(buffer) == 100 + RING_SIZE);
	assert_int_equal(buffer.cursors->kept_tail, buffer.cursors->kept_head);
}

static void closing_acknowledges_only_what_was_consumed(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);

	struct buffer buffer = open_buffer(rig.leader, 1), copy = open_buffer(rig.followers[0], 1);

	produce(buffer, 1, 100);
	UNTIL(head_of(copy) == 100);
	consume(copy, 1, 40);
	connector_close(rig.followers[0], 1);
	produce(buffer, 1, 100);
	connector_flush(rig.leader, 1);
	round_trip(0);
	assert_int_equal(tail_of(buffer), 40);
	assert_int_equal(rig.by_leader.losses + rig.by_follower.losses, 0);
}

static void buffers_keep_their_streams_behind_a_full_channel(void **state)
{
	struct buffer copies[300];

	(void)state;
	rig_start(1, PATIENT_MS);
	kill(rig.leader_pid, SIGSTOP);
	say(rig.leader, 0, 0, MIB);
	for (u32 i = 0; i < COUNT_OF(copies); i++) {
		produce(open_buffer(rig.leader, i), i, i + 1);
		copies[i] = open_buffer(rig.followers[0], i);
	}
	kill(rig.leader_pid, SIGCONT);
	for (u32 i = 0; i < COUNT_OF(copies); i++) {
		UNTIL(head_of(copies[i]));
		assert_int_equal(head_of(copies[i]), i + 1);
	}
}

static void big_messages_cross_without_deadlock(void **state)
{
	(void)state;
	skip_if_brief();
	rig_start(1, PATIENT_MS);
	for (u32 i = 1; i <= 3; i++) {
		say(rig.leader, 0, i, CONTROL_SIZE_MAX - 64);
		say(rig.followers[0], 0, i, CONTROL_SIZE_MAX - 64);
	}
	UNTIL(rig.by_leader.messages == 3 && rig.by_follower.messages == 3);
	assert_int_equal(rig.by_leader.label, 3);
	assert_int_equal(rig.by_follower.size, CONTROL_SIZE_MAX - 64);
}

static void last_messages_come_before_the_loss(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	say(rig.followers[0], 0, 7, 4 * MIB);
	connector_stop(rig.followers[0]);
	say(rig.leader, 0, 1, 10);
	UNTIL(rig.by_leader.losses);
	assert_int_equal(rig.by_leader.label, 7);
	assert_string_equal(rig.by_leader.reason, "closed the link");
	assert_int_equal(rig.by_follower.losses, 0);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(every_byte_arrives_whatever_the_pace),
		RIG_TEST(numbers_and_bells_may_wrap),
		RIG_TEST(a_stalled_stream_holds_only_itself),
		RIG_TEST(a_message_never_overtakes_flushed_bytes),
		RIG_TEST(bells_wake_both_sides_of_an_idle_stream),
		RIG_TEST(streams_go_on_with_the_followers_that_are_left),
		RIG_TEST(closing_acknowledges_only_what_was_consumed),
		RIG_TEST(buffers_keep_their_streams_behind_a_full_channel),
		RIG_TEST(big_messages_cross_without_deadlock),
		RIG_TEST(last_messages_come_before_the_loss),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

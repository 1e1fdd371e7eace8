/* Wake-ups that pass between a connector and a variant or a monitor, with nobody in between. */
#include <glob.h>
#include <linux/futex.h>
#include <sys/syscall.h>

#include "tests/unit/connector/pump/rig.h"

#include "connector/pump/knocks.h"

static u32 moved_stream;

static void knock(struct buffer buffer)
{
	shared_add(&buffer.cursors->knocks, 1);
	syscall(SYS_futex, &buffer.cursors->knocks, FUTEX_WAKE, 1);
}

/* A first knock goes through the monitor. Returns whether the next one need not. */
static bool is_admitted(struct buffer buffer, u32 stream)
{
	knock(buffer);
	connector_flush(rig.leader, stream);
	round_trip(0);
	return load_acquire(&buffer.cursors->listens);
}

/* An idle stream is not polled, so only the knock can move it. */
static void a_knock_flushes_an_idle_stream(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	struct buffer leader = open_buffer(rig.leader, 1);
	struct buffer follower = open_buffer(rig.followers[0], 1);

	assert_true(is_admitted(leader, 1));
	for (u64 round = 1; round <= 5; round++) {
		UNTIL(shared_swap(&leader.cursors->idle, 0));
		store_release(&leader.cursors->head, round * 8);
		knock(leader);
		UNTIL(head_of(follower) == round * 8);
	}
}

static void only_so_many_streams_are_listened_to(void **state)
{
	struct buffer buffers[KNOCKERS_MAX + 2];
	unsigned listened = 0;

	(void)state;
	rig_start(1, PATIENT_MS);
	for (u32 i = 0; i < COUNT_OF(buffers); i++) {
		buffers[i] = open_buffer(rig.leader, i + 1);
		is_admitted(buffers[i], i + 1);
	}
	for (u32 i = 0; i < COUNT_OF(buffers); i++)
		listened += load_acquire(&buffers[i].cursors->listens);
	assert_int_equal(listened, KNOCKERS_MAX);

	/* The first has gone unused for longest, and must learn that it has lost its place. */
	UNTIL(is_admitted(buffers[KNOCKERS_MAX], KNOCKERS_MAX + 1));
	assert_false(load_acquire(&buffers[0].cursors->listens));
}

static void a_closed_stream_is_not_looked_at_again(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	assert_true(is_admitted(open_buffer(rig.leader, 1), 1));
	struct buffer other = open_buffer(rig.leader, 2);

	connector_close(rig.leader, 1);
	assert_true(is_admitted(other, 2));
	knock(other);
	round_trip(0);
	assert_int_equal(rig.by_leader.losses, 0);
}

static void note_move(u32 stream)
{
	moved_stream = stream;
}

static void a_waiting_monitor_is_told(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	connector_tell_moves(rig.followers[0], note_move);
	struct buffer leader = open_buffer(rig.leader, 7);
	struct buffer follower = open_buffer(rig.followers[0], 7);

	store_release(&follower.cursors->waiting, WAITER_MONITOR);
	produce(leader, 7, 8);
	UNTIL(moved_stream);
	assert_int_equal(moved_stream, 7);
	assert_int_equal(head_of(follower), 8);
}

static long status_field(const char *path, const char *name)
{
	FILE *status = must(fopen(path, "r"));
	char line[256];
	long value = -1;

	while (fgets(line, sizeof(line), status))
		if (!strncmp(line, name, strlen(name)))
			value = strtol(line + strlen(name), NULL, 16);
	fclose(status);
	return value;
}

static void the_listening_thread_is_confined_too(void **state)
{
	long inherited = status_field("/proc/self/status", "Seccomp_filters:");
	char pattern[64];
	glob_t threads;

	(void)state;
	rig_start(1, PATIENT_MS);
	round_trip(0);
	snprintf(pattern, sizeof(pattern), "/proc/%d/task/*/status", rig.leader_pid);
	assert_int_equal(glob(pattern, 0, NULL, &threads), 0);
	assert_true(threads.gl_pathc >= 2);
	for (size_t i = 0; i < threads.gl_pathc; i++) {
		assert_int_equal(status_field(threads.gl_pathv[i], "Seccomp_filters:"),
				 inherited + 1);
		assert_int_equal(status_field(threads.gl_pathv[i], "CapPrm:"), 0);
	}
	globfree(&threads);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_knock_flushes_an_idle_stream),
		RIG_TEST(only_so_many_streams_are_listened_to),
		RIG_TEST(a_closed_stream_is_not_looked_at_again),
		RIG_TEST(a_waiting_monitor_is_told),
		RIG_TEST(the_listening_thread_is_confined_too),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

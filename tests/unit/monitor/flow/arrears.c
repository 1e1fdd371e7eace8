/* The verdicts of a follower that is behind are checked, and order what it is granted. */
#include "tests/unit/unit.h"

#include "monitor/flow/arrears.h"
#include "monitor/peers/internal.h"
#include "monitor/tasks/internal.h"

static struct group *first, *second;
static u64 granted[3];
static unsigned tamperings;

/* The grants are seen here, and go to no connector. */
#define connector_grant(connector, peer, stream, position) (granted[stream] = (position))
#include "monitor/flow/arrears.c" /* NOLINT(bugprone-suspicious-include) */

static void count_tampering(const struct failure *failure)
{
	tamperings += failure->kind == FAILURE_DIVERGENCE &&
		      failure->divergence.kind == DMVX__DIVERGENCE__KIND__TAMPER;
}

static void ignore_peer(unsigned peer)
{
	(void)peer;
}

static int start(void **state)
{
	static const struct connector_events events;
	struct error error;

	(void)state;
	peers_start(
		connector_start(ev_loop_new(EVFLAG_NOENV), false, NULL, 0, 60000, &events, &error),
		NULL, 0);
	connector_stop(peers_connector());
	tasks_start(&(struct tasks_setup){ .role = &groups_as_leader, .decide = count_tampering });
	first = group_create(1, &error);
	second = group_create(2, &error);
	peer_list.count = 1;
	peers_fall_behind(0);
	return !first || !second;
}

static int reopen(void **state)
{
	(void)state;
	arrears_forget(0);
	arrears_open(0, ignore_peer);
	tamperings = 0;
	return 0;
}

/* The call ends at that position, and each byte of its proof is that too. */
static void make_call(struct group *group, u8 position)
{
	group->control->cursors.head = position;
	memset(group->agreement.proof, position, PROOF_SIZE);
	assert_true(arrears_note_call(group));
}

static bool answer(const struct group *group, u8 position)
{
	u8 proof[PROOF_SIZE];

	memset(proof, position, sizeof(proof));
	return arrears_hear(
		0, &(Dmvx__Verdict){ .stream = group->stream, .proof = { sizeof(proof), proof } });
}

static void other_streams_wait_for_a_verdict(void **state)
{
	(void)state;
	make_call(first, 8);
	make_call(first, 16);
	make_call(second, 24);
	assert_int_equal(granted[1], 16);
	assert_true(answer(first, 8));
	assert_int_equal(granted[2], 0);
	assert_true(answer(first, 16));
	assert_int_equal(granted[2], 24);
	assert_true(answer(second, 24));
	assert_false(answer(second, 24));
	assert_int_equal(tamperings, 0);
}

static void a_verdict_on_another_call_is_tampering(void **state)
{
	(void)state;
	make_call(first, 32);
	answer(first, 33);
	assert_int_equal(tamperings, 1);
}

static void so_is_a_stream_that_ends_without_one(void **state)
{
	(void)state;
	make_call(first, 40);
	arrears_hear_finished(0, second->stream);
	assert_int_equal(tamperings, 0);
	arrears_hear_finished(0, first->stream);
	assert_int_equal(tamperings, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(other_streams_wait_for_a_verdict, reopen),
		cmocka_unit_test_setup(a_verdict_on_another_call_is_tampering, reopen),
		cmocka_unit_test_setup(so_is_a_stream_that_ends_without_one, reopen),
	};

	return cmocka_run_group_tests(tests, start, NULL);
}

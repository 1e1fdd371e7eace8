/* Choosing a carrier on loopback, which no RDMA device serves. */
#include "connector/link/rdma-host.h"
#include "tests/unit/connector/pump/rig.h"

static struct link *ends[2];
static struct upgrade upgrade;

static int make_link(void **state)
{
	(void)state;
	keyed_pair(ends, TRANSPORT_AUTO);
	return 0;
}

static int free_link(void **state)
{
	(void)state;
	link_free(ends[0]);
	link_free(ends[1]);
	return 0;
}

static void leader_says(enum frame_type type, u32 subject, size_t size)
{
	static const u8 body[KIB];

	frame_put(link_outbox(ends[0]), type, subject, body, size);
	link_push(ends[0]);
}

static void expect_follower_to_lose(u32 timeout_ms, const char *words)
{
	upgrade_follow(ends[1], timeout_ms, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_LOST);
	assert_non_null(strstr(upgrade.why.text, words));
}

static void auto_stays_on_tcp_and_says_why(void **state)
{
	(void)state;
	keyed_pair(ends, TRANSPORT_AUTO);
	rig.followers[0] = rig_connector(true, &ends[1], 1, PATIENT_MS);
	rig.leader = rig_connector(false, &ends[0], 1, PATIENT_MS);
	round_trip(0);
	assert_string_equal(connector_transport(rig.leader, 0), "tcp");
	assert_non_null(strstr(connector_detour(rig.leader, 0), "RDMA device"));
}

static void rdma_never_falls_back(void **state)
{
	(void)state;
	keyed_pair(ends, TRANSPORT_RDMA);
	rig.followers[0] = rig_connector(true, &ends[1], 1, PATIENT_MS);
	rig.leader = rig_connector(false, &ends[0], 1, PATIENT_MS);
	say(rig.leader, 0, 1, 1);
	UNTIL(rig.by_leader.losses && rig.by_follower.losses);
	assert_non_null(strstr(rig.by_leader.reason, "is not reached over RDMA, as this host"));
	assert_int_equal(rig.by_follower.messages, 0);
}

static void tcp_asks_nothing(void **state)
{
	(void)state;
	keyed_pair(ends, TRANSPORT_TCP);
	upgrade_follow(ends[1], PATIENT_MS, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_NOT_TRIED);
	upgrade_lead(ends, 1, PATIENT_MS, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_NOT_TRIED);
}

/* Such a dmvxd leaves the link as it is before its handshake, with no protocol chosen. */
static void a_dmvxd_that_knows_no_rdma_is_told_nothing(void **state)
{
	static const struct link_key key;
	int fds[2];
	char byte;

	(void)state;
	tcp_pair(fds);
	ends[0] = link_client(carrier_tcp(fds[0]), "follower", &key, TRANSPORT_AUTO);
	upgrade_lead(ends, 1, PATIENT_MS, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_DECLINED);
	assert_non_null(strstr(upgrade.why.text, "too old"));
	assert_int_equal(read(fds[1], &byte, 1), -1);
	link_free(ends[0]);
	close(fds[1]);
}

static void rdma_without_a_device_is_refused_before_dialling(void **state)
{
	struct error error;

	(void)state;
	if (rdma_host_has_device()) {
		print_message("this host has an RDMA device\n");
		skip();
	}
	assert_null(link_connect("127.0.0.1:0", NULL, TRANSPORT_RDMA, PATIENT_MS, 0, &error));
	assert_non_null(strstr(error.text, "this host has no RDMA device"));
}

static void a_follower_declines_with_its_reason(void **state)
{
	(void)state;
	leader_says(FRAME_RDMA_OFFER, PATIENT_MS, 0);
	leader_says(FRAME_CARRIER, 0, 0);
	leader_says(FRAME_ALIVE, 0, 0);
	upgrade_follow(ends[1], PATIENT_MS, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_DECLINED);

	struct frame frame;
	u64 count = 0;

	while (!frame_peek(link_inbox(ends[0]), &frame))
		assert_null(link_pull(ends[0], &count));
	assert_int_equal(frame.type, FRAME_RDMA_DECLINE);
	assert_non_null(memmem(frame.body, frame.size, "RDMA device", 11));
	/* What follows the choice is left for the connector. */
	while (!frame_peek(link_inbox(ends[1]), &frame))
		assert_null(link_pull(ends[1], &count));
	assert_int_equal(frame.type, FRAME_ALIVE);
}

/* Else a follower would give up on a leader whose device is slow to open. */
static void the_offer_does_not_wait_for_a_device(void **state)
{
	struct frame frame;
	u64 count = 0;

	(void)state;
	upgrade_lead(ends, 1, 40, &upgrade);
	assert_int_equal(upgrade.outcome, UPGRADE_LOST);
	while (!frame_peek(link_inbox(ends[1]), &frame))
		assert_null(link_pull(ends[1], &count));
	assert_int_equal(frame.type, FRAME_RDMA_OFFER);
	assert_int_equal(frame.subject, 40);
}

static void rdma_cannot_be_chosen_without_a_connection(void **state)
{
	(void)state;
	leader_says(FRAME_RDMA_OFFER, PATIENT_MS, 0);
	leader_says(FRAME_CARRIER, 1, 0);
	expect_follower_to_lose(PATIENT_MS, MALFORMED);
}

static void no_other_frame_may_come_first(void **state)
{
	(void)state;
	leader_says(FRAME_ALIVE, 20, 0);
	expect_follower_to_lose(PATIENT_MS, MALFORMED);
}

static void a_long_frame_is_refused(void **state)
{
	(void)state;
	leader_says(FRAME_RDMA_OFFER, 20, KIB);
	expect_follower_to_lose(PATIENT_MS, MALFORMED);
}

static void a_silent_leader_is_lost(void **state)
{
	(void)state;
	leader_says(FRAME_RDMA_OFFER, 20, 0);
	expect_follower_to_lose(PATIENT_MS, "in time");
}

static void a_leader_that_leaves_is_not_waited_for(void **state)
{
	(void)state;
	link_forget(ends[0]);
	expect_follower_to_lose(PATIENT_MS, "closed the link");
}

#define LINK_TEST(test) cmocka_unit_test_setup_teardown(test, make_link, free_link)

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(auto_stays_on_tcp_and_says_why),
		RIG_TEST(rdma_never_falls_back),
		cmocka_unit_test_teardown(tcp_asks_nothing, free_link),
		cmocka_unit_test(a_dmvxd_that_knows_no_rdma_is_told_nothing),
		cmocka_unit_test(rdma_without_a_device_is_refused_before_dialling),
		LINK_TEST(a_follower_declines_with_its_reason),
		LINK_TEST(the_offer_does_not_wait_for_a_device),
		LINK_TEST(rdma_cannot_be_chosen_without_a_connection),
		LINK_TEST(no_other_frame_may_come_first),
		LINK_TEST(a_long_frame_is_refused),
		LINK_TEST(a_silent_leader_is_lost),
		LINK_TEST(a_leader_that_leaves_is_not_waited_for),
	};

	unsetenv("DMVX_TEST_ADDRESS");
	setenv("DMVX_TEST_CARRIER", "tcp", 1);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

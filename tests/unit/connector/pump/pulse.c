/* A monitor and its connector watch each other. Here the test is the monitor. */
#include "tests/unit/connector/pump/rig.h"

#define TIMEOUT_MS 800

static void a_busy_monitor_is_not_frozen(void **state)
{
	(void)state;
	rig_start(1, PATIENT_MS);
	connector_watch(rig.leader, TIMEOUT_MS);
	for (ev_tstamp end = ev_time() + 2.0 * TIMEOUT_MS / 1000; ev_time() < end;)
		;
	round_trip(0);
	assert_int_equal(rig.by_leader.losses, 0);
}

static void a_stopped_connector_is_frozen(void **state)
{
	(void)state;
	connector_watch(rig_start_bare(false, PATIENT_MS), TIMEOUT_MS);
	kill(rig.leader_pid, SIGSTOP);
	UNTIL(rig.by_leader.losses);
	assert_non_null(strstr(rig.by_leader.reason, "this host's connector stopped running"));
	assert_false(connector_lives(rig.leader));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		RIG_TEST(a_busy_monitor_is_not_frozen),
		RIG_TEST(a_stopped_connector_is_frozen),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

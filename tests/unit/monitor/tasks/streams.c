/* Stream numbers wrap. */
#include "tests/unit/unit.h"

#include "monitor/tasks/internal.h"

static void ignore_group(const struct group *group)
{
	(void)group;
}

static void the_count_passes_over_zero_and_streams_in_use(void **state)
{
	static const struct connector_events events;
	struct error error;

	(void)state;
	peers_start(
		connector_start(ev_loop_new(EVFLAG_NOENV), false, NULL, 0, 60000, &events, &error),
		NULL, 0);
	tasks_start(&(struct tasks_setup){ .role = &groups_as_leader, .group_ends = ignore_group });
	assert_non_null(group_create(group_new_stream(), &error));
	tasks.streams = UINT32_MAX - 1;
	assert_int_equal(group_new_stream(), UINT32_MAX);
	assert_int_equal(group_new_stream(), 2);
	connector_free(peers_connector());
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_count_passes_over_zero_and_streams_in_use),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

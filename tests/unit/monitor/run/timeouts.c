/* A leader reminds followers only of what they can have, and an honest one is never timed for it.
 */
#include "tests/unit/unit.h"

#include "monitor/flow/internal.h"
#include "monitor/peers/internal.h"
#include "monitor/tasks/internal.h"

#define FLUSHED 'f'
#define REMINDED 'r'

static struct group *group;
static Dmvx__Mark reminder;
static char deeds[8]; /* The leader's, in their order. */
static unsigned failures;

static void note(char deed)
{
	deeds[strlen(deeds)] = deed;
}

static void wait_for_room(void);

#define group_flush(group) note(FLUSHED)
#define record_send(task, entry) wait_for_room()
#include "monitor/flow/agreement.c" /* NOLINT(bugprone-suspicious-include) */
#include "monitor/run/internal.h"
#define run_decide(...) ((void)(__VA_ARGS__), failures++)
#include "monitor/run/timeouts.c" /* NOLINT(bugprone-suspicious-include) */

static void overhear(unsigned peer, const Dmvx__Control *message)
{
	if (peer || message->body_case != DMVX__CONTROL__BODY_ATTENTION)
		return;
	reminder = *message->attention;
	note(REMINDED);
}

static void ignore_group(const struct group *ended)
{
	(void)ended;
}

static int start_all(void **state)
{
	static const struct connector_events events;
	static const struct policy policy = { .timeout_ms = 1000 };
	struct error error;

	(void)state;
	run.policy = &policy;
	peers_start(
		connector_start(ev_loop_new(EVFLAG_NOENV), false, NULL, 0, 60000, &events, &error),
		NULL, 0);
	connector_stop(peers_connector());
	peers_overhear(overhear);
	peer_list.count = 2;
	tasks_start(&(struct tasks_setup){ .role = &groups_as_leader, .group_ends = ignore_group });
	return 0;
}

/* It has no task, like one whose process has ended, so a leader waits for it to be checked. */
static int make_group(void **state)
{
	struct error error;

	(void)state;
	if (group)
		group_destroy(group);
	group = group_create(1, &error);
	peer_list.live = 3;
	peer_list.late = failures = 0;
	return !group;
}

static const char *tick_as_leader(void)
{
	memset(deeds, 0, sizeof(deeds));
	time_leader(group, (struct spent){ 0 });
	return deeds;
}

/* Whether a follower with an empty ring, whose process does not run, gives up after a reminder. */
static bool gives_up(u64 position, u64 duties)
{
	timeouts_reminded(&(Dmvx__Mark){ .stream = group->stream,
					 .position = position,
					 .has_duties = true,
					 .duties = duties });
	for (int i = 0; i < 2 * TICKS_PER_TIMEOUT; i++)
		time_follower(group, (struct spent){ 0 });
	return failures;
}

static void records_are_flushed_before_the_reminder(void **state)
{
	(void)state;
	assert_string_equal(tick_as_leader(), ((char[]){ FLUSHED, REMINDED, 0 }));
}

static void a_joining_follower_is_not_reminded(void **state)
{
	(void)state;
	peers_fall_behind(0);
	peers_join(0);
	assert_null(strchr(tick_as_leader(), REMINDED));
	peers_caught_up(0);
	assert_non_null(strchr(tick_as_leader(), REMINDED));
}

/* The slower follower keeps the ring full, and the faster one has checked all of it. */
static void wait_for_room(void)
{
	assert_non_null(strchr(tick_as_leader(), REMINDED));
	assert_int_equal(reminder.duties, 0);
	group->agreement.answered = peers_live();
}

static void an_entry_is_due_only_once_it_is_in_the_ring(void **state)
{
	static struct process process;
	static struct task task = { .process = &process };

	(void)state;
	process.group = group;
	agreement_await(&task, &(struct writer){ .start = (u8 *)"entry", .size = 5 });
	tick_as_leader();
	assert_int_equal(reminder.duties, 1);
}

static void a_dissenter_owes_nothing(void **state)
{
	(void)state;
	group->has_begun = group->casualty.dissents = true;
	assert_false(gives_up(0, 1));
	group->casualty.dissents = false;
	assert_true(gives_up(0, 1));
}

static void a_reminder_may_overtake_the_first_records(void **state)
{
	(void)state;
	assert_false(gives_up(64, 0));
	group->has_begun = true;
	assert_true(gives_up(64, 0));
}

static void the_first_records_are_not_awaited_for_ever(void **state)
{
	(void)state;
	for (int i = 0; i < EARLY_REMINDERS_MAX; i++)
		assert_false(gives_up(64, 0));
	assert_true(gives_up(64, 0));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test_setup(records_are_flushed_before_the_reminder, make_group),
		cmocka_unit_test_setup(a_joining_follower_is_not_reminded, make_group),
		cmocka_unit_test_setup(an_entry_is_due_only_once_it_is_in_the_ring, make_group),
		cmocka_unit_test_setup(a_dissenter_owes_nothing, make_group),
		cmocka_unit_test_setup(a_reminder_may_overtake_the_first_records, make_group),
		cmocka_unit_test_setup(the_first_records_are_not_awaited_for_ever, make_group),
	};

	return cmocka_run_group_tests(tests, start_all, NULL);
}

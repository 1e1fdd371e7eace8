/* A follower tells an outer loop's count from a word that merely differs, on a simulated task. */
#include "tests/unit/unit.h"

#include "monitor/tasks/landmark.h"

#define WORD 7
#define LEADERS 20U
#define PATIENCE (200 * MILLISECOND)

/* The word starts at "count", and goes up by one for each "pass" of processor time. */
static struct {
	u64 clock, pass;
	u32 count;
} loop;

static u32 count_now(void)
{
	return loop.count + (u32)(loop.clock / loop.pass);
}

#define pursuit_clock(pursuit) loop.clock
#define pursuit_hop(pursuit, time, patience) (loop.clock += (time))
#define scene_repaint(scene, task, atlas) ((void)(task), (scene)->words[WORD] = count_now())
#include "monitor/tasks/landmark-pass.c" /* NOLINT(bugprone-suspicious-include) */

static struct finding finding;

static bool find_pass(u32 count, u64 pass)
{
	static struct landmark landmark = { .patience = PATIENCE, .first.words[WORD] = LEADERS };
	static struct pursuit pursuit;
	static struct scene own;

	loop.clock = 0;
	loop.pass = pass;
	own.words[WORD] = loop.count = count;
	finding = (struct finding){ .objection_count = 1, .objections = { WORD } };
	return landmark_find_pass(&pursuit, &landmark, NULL, &own, &finding);
}

static void behind_it_stops_in_the_leaders_pass(void **state)
{
	(void)state;
	assert_true(find_pass(LEADERS - 3, 50 * MILLISECOND));
	assert_int_equal(count_now(), LEADERS);
}

static void ahead_it_says_how_far_and_keeps_the_count_in_the_scene(void **state)
{
	(void)state;
	assert_false(find_pass(LEADERS + 4, 50 * MILLISECOND));
	assert_int_equal(finding.objection_count, 0);
	assert_int_equal(finding.lead, (count_now() - LEADERS) * loop.pass);
}

static void far_behind_it_keeps_the_count_in_the_scene(void **state)
{
	(void)state;
	assert_false(find_pass(LEADERS - 15, 50 * MILLISECOND));
	assert_int_equal(finding.objection_count, 0);
}

static void a_word_that_stands_still_is_objected_to(void **state)
{
	(void)state;
	assert_false(find_pass(LEADERS + 1, UINT64_MAX));
	assert_int_equal(finding.objection_count, 1);
	assert_int_equal(finding.lead, PATIENCE);
}

static void a_word_that_moves_quickly_is_objected_to(void **state)
{
	(void)state;
	assert_false(find_pass(LEADERS + 1, MILLISECOND));
	assert_int_equal(finding.objection_count, 1);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(behind_it_stops_in_the_leaders_pass),
		cmocka_unit_test(ahead_it_says_how_far_and_keeps_the_count_in_the_scene),
		cmocka_unit_test(far_behind_it_keeps_the_count_in_the_scene),
		cmocka_unit_test(a_word_that_stands_still_is_objected_to),
		cmocka_unit_test(a_word_that_moves_quickly_is_objected_to),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

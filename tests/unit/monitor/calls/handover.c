/* ipmon hands a connect over to the monitor only for as long as the keeper may answer it. */
#include "tests/unit/unit.h"

#include "monitor/peers/keeper.h"

static bool keeping;

#define keeper_is_keeping() keeping
#include "monitor/calls/handover.c" /* NOLINT(bugprone-suspicious-include) */

static void connect_returns_to_the_fast_path(void **state)
{
	static struct control control = { .keeper_answers = true };
	static const struct hooks usual;
	struct seat seat = { .control = &control };
	const struct call call = { .seat = &seat, .decoded.row = ROW_connect };

	(void)state;
	keeping = true;
	assert_ptr_not_equal(handover_hooks(&call, &usual), &usual);
	assert_true(control.keeper_answers);
	keeping = false;
	assert_ptr_equal(handover_hooks(&call, &usual), &usual);
	assert_false(control.keeper_answers);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(connect_returns_to_the_fast_path) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* How much of its time a connector spends polling, on a clock that the test turns. */
#include "tests/unit/unit.h"

#include "connector/pump/vigil.h"

#define CALLS 1000

struct pattern {
	u64 apart, answer; /* From one answer to the next orders, and from those to their answer. */
	u64 preempted;	   /* For so long, whenever it polls. */
};

static u64 polled_for_each_call(struct vigil *vigil, struct pattern pattern)
{
	static u64 now = 1000000;
	u64 polled = 0;

	for (unsigned i = 0; i < CALLS; i++) {
		now += pattern.apart;
		u64 due = now + pattern.answer;

		vigil_begin(vigil, now);
		for (; now < due && vigil_goes_on(vigil, now); polled++)
			now += polled % 50 == 49 ? 1 + pattern.preempted : 1;
		now = larger(now, due);
		vigil_answered(vigil, now);
		assert_false(vigil_goes_on(vigil, now));
	}
	return polled / CALLS;
}

static void it_polls_only_where_that_pays(void **state)
{
	struct vigil vigil = { 0 };

	(void)state;
	assert_in_range(polled_for_each_call(&vigil, (struct pattern){ 50, 100, 0 }), 99, 100);
	assert_int_equal(polled_for_each_call(&vigil, (struct pattern){ VIGIL_APART_US, 100, 0 }),
			 0);
	assert_in_range(polled_for_each_call(&vigil, (struct pattern){ 50, 1000, 0 }), 0, 5);
	/* It takes up polling again once answers are quick. */
	assert_in_range(polled_for_each_call(&vigil, (struct pattern){ 50, 100, 0 }), 80, 100);
	assert_in_range(polled_for_each_call(&vigil, (struct pattern){ 50, 100, 100 }), 0, 5);
}

int main(void)
{
	const struct CMUnitTest tests[] = { cmocka_unit_test(it_polls_only_where_that_pays) };

	return cmocka_run_group_tests(tests, NULL, NULL);
}

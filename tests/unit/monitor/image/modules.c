/* The list of a process's modules stays right for one that loads plug-ins over and over. */
#include "monitor/image/internal.h"
#include "tests/unit/unit.h"

static void the_executable_outlasts_many_loads(void **state)
{
	static struct image image;
	struct process process = { .image = &image };
	u64 last = 4 * MODULES_MAX * MIB;

	(void)state;
	for (u64 start = MIB; start <= last; start += MIB)
		layout_add_module(&process, start, MIB);
	assert_non_null(module_of(&image, MIB));
	assert_non_null(module_of(&image, last));
}

static void a_module_replaces_one_that_lay_there(void **state)
{
	static struct image image;
	struct process process = { .image = &image };

	(void)state;
	layout_add_module(&process, MIB, 4 * MIB);
	layout_add_module(&process, 2 * MIB, MIB);
	assert_int_equal(module_of(&image, 2 * MIB)->start, 2 * MIB);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_executable_outlasts_many_loads),
		cmocka_unit_test(a_module_replaces_one_that_lay_there),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Where policies are found, and how they include one another. */
#include <sys/stat.h>

#include "tests/unit/policy/reading.h"

static void includes_are_relative_to_their_file(void **state)
{
	(void)state;
	assert_int_equal(mkdir("site", 0700), 0);
	write_text("base", "[log]\ndata = full\n");
	write_text("site/base", "[log]\ndata = none\n[monitor]\nlevel = none\n");
	write_text("site/main", "include = base, nginx\n[monitor]\nlevel = base\n");
	assert_read(load_file("site/main"));
	assert_int_equal(policy.log_data, LOG_DATA_NONE);
	assert_true(trees_hold(&policy.local, "/usr/share/nginx"));
	assert_int_equal(policy.level, LEVEL_BASE);
}

static void a_shipped_name_wins_over_a_file(void **state)
{
	(void)state;
	write_text("lighttpd", "[monitor]\nlevel = none\n");
	assert_read(load_file("Lighttpd"));
	assert_read(load_file("lighttpd"));
	assert_true(trees_hold(&policy.local, "/var/www/index.html"));
	assert_read(load_file("./lighttpd"));
	assert_int_equal(policy.level, LEVEL_NONE);
}

static void errors_name_the_included_file(void **state)
{
	(void)state;
	write_text("inner", "\n\n[lg]\n");
	assert_refused(load_text("include = inner"), "inner:3: unknown section");
	assert_refused(load_text("\ninclude = ./absent"),
		       "p:2: cannot read the policy ./absent: No");
}

static void missing_policies_are_refused(void **state)
{
	(void)state;
	assert_refused(load_file("ngnix"), "did you mean \"nginx\"?");
	assert_refused(load_file("tomcat"), "neither a file nor one of: apache2, bind9, caddy");
	assert_refused(load_file("."), "Is a directory");
}

static void loops_are_refused_but_diamonds_are_not(void **state)
{
	(void)state;
	write_text("left", "include = redis");
	write_text("right", "include = redis");
	assert_read(load_text("include = left, right"));
	assert_int_equal(symlink("p", "alias"), 0);
	write_text("right", "include = alias");
	assert_refused(load_file("p"), "right:1: include loop: alias");
}

static void the_number_of_files_is_limited(void **state)
{
	(void)state;
	write_text("one", "");
	write_text("six", "include = one, one, one, one, one");
	assert_read(load_text("include = six, six, six, six, six, one"));
	assert_refused(load_text("include = six, six, six, six, six, one, one"),
		       "limit of 32 files");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(includes_are_relative_to_their_file),
		cmocka_unit_test(a_shipped_name_wins_over_a_file),
		cmocka_unit_test(errors_name_the_included_file),
		cmocka_unit_test(missing_policies_are_refused),
		cmocka_unit_test(loops_are_refused_but_diamonds_are_not),
		cmocka_unit_test(the_number_of_files_is_limited),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

/* What a policy's text means, however it was typed or saved. */
#include <signal.h>

#include "tests/unit/policy/reading.h"

#define CLEAN \
	"[monitor]\nlevel = base\n[calls]\ndeny = mkdirat, socket\n[files]\nlocal = /a, /b c\n"

static void assert_paths(const struct trees *trees, const char *expected, size_t size)
{
	assert_memory_equal(trees->paths, expected, size);
}

#define ASSERT_PATHS(trees, list) assert_paths(trees, list "\0", sizeof(list "\0"))

static void defaults_are_strict(void **state)
{
	static const struct policy expected = { .level = LEVEL_CONNECTION,
						.predict = true,
						.same_data_programs = { "/usr/bin/mktemp" },
						.spool_size = GIB,
						.rejoin_timeout_ms = 600000,
						.timeout_ms = 10000,
						.recoveries = 10,
						.stop_signal = SIGTERM,
						.stop_timeout_ms = 30000 };

	(void)state;
	assert_read(load_text(""));
	assert_memory_equal(&policy, &expected, sizeof(policy));
}

static void the_first_fixture_sets_most_fields(void **state)
{
	(void)state;
	assert_read(load_file(SOURCE_DIR "/tests/fixtures/format-1.policy"));
	assert_int_equal(policy.level, LEVEL_SOCKET_RO);
	assert_true(policy.relaxed && policy.free_shared_memory &&
		    policy.layout == LAYOUT_SAME_DATA);
	assert_true(policy.any_builds && policy.on_divergence == ON_DIVERGENCE_DETACH &&
		    policy.on_loss == ON_LOSS_CONTINUE);
	assert_false(policy.held_output || policy.typed_heap);
	assert_true(policy.lockstep[ROW_sendfile] && policy.lockstep[ROW_ioctl_FIONREAD]);
	assert_false(policy.lockstep[ROW_ioctl] || policy.lockstep[ROW_ioctl_FIONREAD + 1]);
	assert_true(policy.deny[ROW_openat] && policy.deny[ROW_setsockopt + 1]);
	assert_false(policy.deny[ROW_read]);
	ASSERT_PATHS(&policy.local, "/var/www\0/srv/my site\0/srv/bücher");
	ASSERT_PATHS(&policy.unchecked, "/var/log/app#1;debug.log");
	assert_int_equal(policy.timeout_ms, 120000);
	assert_int_equal(policy.log_data, LOG_DATA_FULL);
}

static void the_second_fixture_sets_the_rest(void **state)
{
	(void)state;
	assert_read(load_file(SOURCE_DIR "/tests/fixtures/format-1-more.policy"));
	assert_true(policy.held_output && policy.typed_heap);
	assert_int_equal(policy.on_mispredict, MISPREDICT_RETRY);
	ASSERT_PATHS(&policy.mirror, "/var/lib/app\0/srv/my uploads");
}

static void untidy_text_reads_like_the_clean_one(void **state)
{
	static const char *const untidy[] = {
		"\xef\xbb\xbf" CLEAN,
		"[monitor]\r\nlevel = base\r\n[calls]\r\ndeny = mkdirat, socket\r\n"
		"[files]\r\nlocal = /a, /b c\r\n",
		"# old\r[monitor]\rlevel=base\r[calls]\rdeny=mkdirat,socket\r[files]\rlocal=/a,/b "
		"c",
		"  [ monitor ]\n\tlevel\t=\tbase  \n  [calls]\n  deny = mkdirat\n    deny = "
		"socket\n"
		"[files]\n\n  local = /a ,\t/b c,\n",
		"[MONITOR]\nLevel = BASE\n[Calls]\nDENY = MkDir, SOCKET\n[files]\nlocal = /a, /b "
		"c\n",
		"include = # none\n[monitor] # x\nlevel = base # y\n; z\n[calls];x\n"
		"deny = mkdirat, socket\t; y\n[files]\nlocal = /a, /b c # caf\xe9\n",
		CLEAN "local = //a/./, /b c/.\n",
	};
	static struct policy clean;

	(void)state;
	assert_read(load_text(CLEAN));
	clean = policy;
	for (size_t i = 0; i < COUNT_OF(untidy); i++) {
		assert_read(load_text(untidy[i]));
		assert_memory_equal(&policy, &clean, sizeof(policy));
	}
}

static void the_longest_line_is_read_whole(void **state)
{
	AUTO_FREE char *text = text_format("[files]\nlocal = /a,%*s\nlocal = /c",
					   (int)(POLICY_LINE_MAX - strlen("local = /a,")), "/b");

	(void)state;
	assert_read(load_text(text));
	ASSERT_PATHS(&policy.local, "/a\0/b\0/c");
}

static void paths_are_made_normal(void **state)
{
	(void)state;
	assert_read(load_text("[files]\nlocal = //, /a//b/, /.c/./..d/...\n"));
	ASSERT_PATHS(&policy.local, "/\0/a/b\0/.c/..d/...");
}

static void an_empty_value_empties_a_list(void **state)
{
	(void)state;
	assert_read(load_text(CLEAN "local =\nlocal = /d\n[calls]\ndeny =\n"));
	ASSERT_PATHS(&policy.local, "/d");
	assert_false(policy.deny[ROW_socket]);
}

static void aliases_name_the_row_they_become(void **state)
{
	(void)state;
	assert_read(load_text("[calls]\nlockstep = open, accept, epoll_wait, fork\n"));
	assert_true(policy.lockstep[ROW_openat] && policy.lockstep[ROW_accept4]);
	assert_true(policy.lockstep[ROW_epoll_pwait] && policy.lockstep[ROW_clone]);
}

static void durations_have_units(void **state)
{
	static const struct {
		const char *setting;
		u32 ms;
	} cases[] = { { "failure.timeout=250ms", 250 },
		      { "failure.timeout=3 S", 3000 },
		      { "failure.timeout=1440m", 86400000 } };

	(void)state;
	start_afresh();
	for (size_t i = 0; i < COUNT_OF(cases); i++) {
		assert_read(policy_set(&policy, cases[i].setting, &errors));
		assert_int_equal(policy.timeout_ms, cases[i].ms);
	}
}

static void settings_apply_on_top(void **state)
{
	(void)state;
	assert_read(load_text(CLEAN));
	assert_read(policy_set(&policy, " Monitor.Level = none ", &errors));
	assert_read(policy_set(&policy, "files.local=/x=1.d,/y", &errors));
	assert_int_equal(policy.level, LEVEL_NONE);
	ASSERT_PATHS(&policy.local, "/a\0/b c\0/x=1.d\0/y");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(defaults_are_strict),
		cmocka_unit_test(the_first_fixture_sets_most_fields),
		cmocka_unit_test(the_second_fixture_sets_the_rest),
		cmocka_unit_test(untidy_text_reads_like_the_clean_one),
		cmocka_unit_test(the_longest_line_is_read_whole),
		cmocka_unit_test(paths_are_made_normal),
		cmocka_unit_test(an_empty_value_empties_a_list),
		cmocka_unit_test(aliases_name_the_row_they_become),
		cmocka_unit_test(durations_have_units),
		cmocka_unit_test(settings_apply_on_top),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

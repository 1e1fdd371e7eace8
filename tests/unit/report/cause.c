#include "scene.h"

#define CAUSE_OF(first, second) cause_of(first, sizeof(first) - 1, second, sizeof(second) - 1)

static const char *cause(void)
{
	make_report(LOG_DATA_NONE);
	return text_at("cause.code");
}

static const char *cause_of(const char *first, size_t first_size, const char *second,
			    size_t second_size)
{
	give_output(&leader, first, first_size, 0);
	give_output(&follower, second, second_size, 0);
	return cause();
}

static void pointers_are_recognised(void **state)
{
	(void)state;
	assert_string_equal(
		CAUSE_OF("odd\x10\x32\x54\x76\x98\x21\0\0", "odd\x20\x11\x22\x33\x44\x43\0\0"),
		"leaked-pointer");
	assert_string_equal(
		CAUSE_OF("hi \x10\x32\x54\x76\x98\x7f\n", "hi \x10\x47\x22\x33\x44\x55\n"),
		"leaked-pointer");
	assert_string_equal(
		CAUSE_OF("hi \x10\x32\x54\x76\x98\x21\n", "hi \x10\x42\x22\x33\x44\x43\n"),
		"leaked-pointer");
	assert_string_equal(CAUSE_OF("at 0x7f0012345678\n", "at 0x7f0099345678\n"),
			    "leaked-pointer");
	assert_string_equal(CAUSE_OF("00007FFC1234ABCD", "000055501234ABCD"), "leaked-pointer");
	assert_string_equal(CAUSE_OF("\x81 canary \x10\x32\x54\x76\x98\x7f\0\0",
				     "\x92 canary \x10\x11\x22\x33\x44\x55\0\0"),
			    "leaked-pointer");
	assert_string_equal(text_at("cause.setting"), "diversity.layout=same-data");
	leader.descriptor = "/var/log/debug";
	cause();
	assert_string_equal(text_at("cause.setting"), "files.unchecked=PATH");
}

static void a_pointer_in_an_argument(void **state)
{
	(void)state;
	give_unlink(&leader, "/tmp/0x7f0012345678");
	give_unlink(&follower, "/tmp/0x550012345678");
	assert_string_equal(cause(), "leaked-pointer");
}

static void text_and_numbers_are_not_pointers(void **state)
{
	(void)state;
	assert_string_equal(CAUSE_OF("leader\0\0", "Leader\0\0"), "unknown");
	assert_string_equal(CAUSE_OF("time 170000000001", "time 170000000002"), "unknown");
	assert_string_equal(CAUSE_OF("flags 0x10", "flags 0x20"), "unknown");
	assert_string_equal(CAUSE_OF("d41d8cd98f00b204e98000007f0012345678",
				     "d41d8cd98f00b204e98000007f0012345679"),
			    "unknown");
	assert_string_equal(CAUSE_OF("at 0x7f0012345678", "at 0x000000000001"), "unknown");
}

static void residue_is_uninitialised(void **state)
{
	(void)state;
	assert_string_equal(CAUSE_OF("\1\0\0\0x\x93\xf1\xc2", "\1\0\0\0x\0\0\0"), "uninitialised");
	assert_string_equal(CAUSE_OF("\1\2\3", "\1\4"), "unknown");
}

static void a_crash_in_one_variant(void **state)
{
	(void)state;
	scene.kind = KIND(SIGNAL);
	follower.row = ROW_fault;
	assert_string_equal(cause(), "crash");
	assert_string_equal(text_at("kind"), "signal");
	assert_string_equal(text_at("summary"),
			    "divergence: the leader called write but the follower crashed");
	assert_null(at("cause.setting"));
	leader.row = ROW_fault;
	assert_string_equal(cause(), "unknown");
}

static void differing_builds(void **state)
{
	Dmvx__Frame first = { .module = "/bin/a", .build_id = "01" }, *firsts[] = { &first };
	Dmvx__Frame second = { .module = "/bin/b", .build_id = "02" }, *seconds[] = { &second };

	(void)state;
	leader.backtrace = firsts;
	follower.backtrace = seconds;
	leader.n_backtrace = follower.n_backtrace = 1;
	assert_string_equal(cause(), "unknown");
	leader.executable = first.module;
	follower.executable = second.module;
	assert_string_equal(cause(), "different-builds");
	second.build_id = first.build_id;
	assert_string_equal(cause(), "unknown");
	second.module = NULL;
	assert_string_equal(cause(), "unknown");
}

static void timeouts_and_tampering(void **state)
{
	(void)state;
	scene.kind = KIND(TIMEOUT);
	scene.detail = "what was seen";
	follower.has_row = false;
	assert_string_equal(cause(), "timeout");
	assert_string_equal(text_at("kind"), "timeout");
	assert_string_equal(text_at("detail"), "what was seen");
	assert_string_equal(text_at("cause.setting"), "failure.timeout=60s");
	scene.kind = KIND(TAMPER);
	assert_string_equal(cause(), "tampering");
	assert_null(at("cause.setting"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(pointers_are_recognised),
		SCENE_TEST(a_pointer_in_an_argument),
		SCENE_TEST(text_and_numbers_are_not_pointers),
		SCENE_TEST(residue_is_uninitialised),
		SCENE_TEST(a_crash_in_one_variant),
		SCENE_TEST(differing_builds),
		SCENE_TEST(timeouts_and_tampering),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

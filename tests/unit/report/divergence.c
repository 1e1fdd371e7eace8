#include "report/backtrace.h"
#include "scene.h"

static bool report_holds(const char *text)
{
	AUTO_FREE char *whole = json_dumps(report, JSON_COMPACT);

	return strstr(whole, text);
}

static void differing_calls(void **state)
{
	(void)state;
	give_unlink(&follower, "/a");
	scene.kind = KIND(CALL);
	make_report(LOG_DATA_EXCERPT);
	assert_string_equal(text_at("kind"), "call");
	assert_string_equal(text_at("summary"),
			    "divergence: the leader called write but the follower called unlinkat");
	assert_string_equal(text_at("variants.0.call"), "write(...)");
	assert_string_equal(text_at("variants.1.call"), "unlinkat(7, \"/a\", 0)");
	assert_true(json_is_false(at("took_effect")));
	assert_null(at("argument"));
	AUTO_FREE char *id = must(strdup(text_at("id")));

	make_report(LOG_DATA_EXCERPT);
	assert_int_equal(strspn(id, "0123456789abcdef"), 8);
	assert_string_not_equal(id, text_at("id"));
}

static void differing_arguments(void **state)
{
	(void)state;
	give_unlink(&leader, "/etc/shadow");
	give_unlink(&follower, "/tmp/\033[2J\xff");
	make_report(LOG_DATA_EXCERPT);
	assert_string_equal(text_at("summary"), "divergence: argument 2 of unlinkat differs");
	assert_int_equal(number_at("argument"), 2);
	assert_string_equal(text_at("variants.0.arguments.1"), "\"/etc/shadow\"");
	assert_false(report_holds("\\u001B"));
	leader.entry.len = 0;
	make_report(LOG_DATA_EXCERPT);
	assert_string_equal(text_at("summary"), "divergence: the arguments of unlinkat differ");
}

static void differing_data_in_windows(void **state)
{
	static char first[1000], second[900];

	(void)state;
	first[600] = 'a';
	give_output(&leader, first, sizeof(first), 4000);
	give_output(&follower, second, sizeof(second), 4100);
	scene.took_effect = true;
	make_report(LOG_DATA_EXCERPT);
	assert_string_equal(text_at("summary"),
			    "divergence: the output of write differs at byte 4600");
	assert_true(json_is_true(at("took_effect")));
	assert_int_equal(number_at("variants.0.data.offset"), 4560);
	assert_int_equal(number_at("variants.0.data.size"), 5000);
	assert_int_equal(strlen(text_at("variants.0.data.hex")), 2 * 96);
	assert_memory_equal(text_at("variants.0.data.hex") + 2 * 40, "6100", 4);
	make_report(LOG_DATA_FULL);
	assert_int_equal(number_at("variants.1.data.offset"), 4100);
	assert_int_equal(strlen(text_at("variants.1.data.hex")), 2 * 900);
}

static void the_offset_is_given_only_when_it_is_known(void **state)
{
	(void)state;
	give_output(&follower, "abcd", 4, 0);
	make_report(LOG_DATA_EXCERPT);
	assert_null(at("offset"));
	assert_null(at("variants.0.data"));
	assert_string_equal(text_at("variants.1.data.hex"), "61626364");
	give_output(&leader, "ab", 2, 0);
	make_report(LOG_DATA_EXCERPT);
	assert_int_equal(number_at("offset"), 2);
	leader.data_size = 100;
	make_report(LOG_DATA_EXCERPT);
	assert_null(at("offset"));
	give_output(&leader, "ab", 2, 5000);
	follower.data_size = 5000;
	make_report(LOG_DATA_EXCERPT);
	assert_null(at("offset"));
}

static void no_data_means_none(void **state)
{
	(void)state;
	give_unlink(&leader, "/secret-1");
	give_unlink(&follower, "/secret-2");
	give_output(&leader, "secret", 6, 0);
	leader.descriptor = "/secret-3";
	make_report(LOG_DATA_NONE);
	assert_false(report_holds("secret"));
	assert_null(at("variants.0.data.hex"));
	assert_int_equal(number_at("argument"), 2);
	assert_int_equal(number_at("variants.0.data.size"), 6);
}

static void a_site_labels_the_backtrace(void **state)
{
	Dmvx__Frame site = DMVX__FRAME__INIT, wild = DMVX__FRAME__INIT, *frames[] = { &wild };

	(void)state;
	site.function = "reply";
	wild.has_offset = true;
	wild.offset = UINT64_MAX;
	leader.site = &site;
	leader.backtrace = frames;
	leader.n_backtrace = 1;
	make_report(LOG_DATA_EXCERPT);
	assert_string_equal(text_at("variants.0.site.function"), "reply");
	assert_string_equal(text_at("variants.0.backtrace.0.address"), "0xffffffffffffffff");
	assert_non_null(strstr(text_at("variants.0.backtrace_note"), "stopped later"));
	assert_null(at("variants.1.backtrace_note"));
}

static const char *reported_site(void)
{
	make_report(LOG_DATA_EXCERPT);
	return text_at("variants.0.site.function");
}

static Dmvx__Frame library_frame(char *function, u64 offset, bool exported)
{
	Dmvx__Frame frame = DMVX__FRAME__INIT;

	frame.module = "/lib/libc.so.6";
	frame.build_id = "c0";
	frame.function = function;
	frame.offset = offset;
	frame.exported = exported;
	return frame;
}

static void a_shared_helper_gives_way_to_its_caller(void **state)
{
	Dmvx__Frame site = library_frame("helper", 100, false), inner = site;
	Dmvx__Frame middle = library_frame(NULL, 200, false);
	Dmvx__Frame caller = library_frame("write", 300, true);
	Dmvx__Frame *frames[] = { &inner, &middle, &caller };

	(void)state;
	leader.site = &site;
	follower.backtrace = frames;
	follower.n_backtrace = COUNT_OF(frames);
	assert_string_equal(reported_site(), "write");
	/* Each of these alone keeps the leader's own frame. */
	caller.build_id = "another library";
	assert_string_equal(reported_site(), "helper");
	caller.build_id = site.build_id;
	inner.offset = 150;
	assert_string_equal(reported_site(), "helper");
	inner.offset = site.offset;
	site.exported = true;
	assert_string_equal(reported_site(), "helper");
	site.exported = false;
	leader.executable = site.module;
	assert_string_equal(reported_site(), "helper");
	leader.executable = NULL;
	give_unlink(&follower, "/a");
	assert_string_equal(reported_site(), "helper");
}

static void missing_and_impossible_parts(void **state)
{
	(void)state;
	scene.leader = NULL;
	scene.kind = (Dmvx__Divergence__Kind)-7;
	follower.row = ROW_COUNT;
	give_output(&follower, "ab", 2, UINT64_MAX - 1);
	make_report(LOG_DATA_FULL);
	assert_string_equal(text_at("kind"), "tamper");
	assert_string_equal(text_at("variants.0.call"), "");
	assert_string_equal(text_at("variants.1.call"), "");
	assert_true(json_is_array(at("variants.0.backtrace")));
	assert_null(at("variants.1.data"));
}

static void a_peer_cannot_swell_the_report(void **state)
{
	static char large[2 * SIDE_DATA_MAX];
	Dmvx__Frame frame = DMVX__FRAME__INIT, *frames[100];

	(void)state;
	memset(large, '\xff', sizeof(large) - 1);
	for (size_t i = 0; i < COUNT_OF(frames); i++)
		frames[i] = &frame;
	scene.detail = follower.host = frame.function = large;
	follower.backtrace = frames;
	follower.n_backtrace = COUNT_OF(frames);
	give_output(&follower, large, sizeof(large), 0);
	make_report(LOG_DATA_FULL);
	assert_in_range(strlen(text_at("detail")), 1024, 4100);
	assert_in_range(strlen(text_at("variants.1.host")), 1024, 4100);
	assert_int_equal(json_array_size(at("variants.1.backtrace")), BACKTRACE_MAX);
	assert_int_equal(strlen(text_at("variants.1.data.hex")), 2 * SIDE_DATA_MAX);
}

static void history_keeps_the_latest_calls(void **state)
{
	Dmvx__PastCall calls[100], *history[COUNT_OF(calls)];

	(void)state;
	for (size_t i = 0; i < COUNT_OF(calls); i++) {
		calls[i] =
			(Dmvx__PastCall){ .row = ROW_close, .first_argument = 5, .result = (s64)i };
		history[i] = &calls[i];
	}
	calls[98].row = ROW_COUNT;
	calls[99].row = ROW_getcwd;
	scene.history = history;
	scene.n_history = COUNT_OF(history);
	make_report(LOG_DATA_EXCERPT);
	assert_int_equal(json_array_size(at("history")), 31);
	assert_int_equal(number_at("history.0.result"), 68);
	assert_string_equal(text_at("history.0.call"), "close(5)");
	assert_string_equal(text_at("history.30.call"), "getcwd(...)");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCENE_TEST(differing_calls),
		SCENE_TEST(differing_arguments),
		SCENE_TEST(differing_data_in_windows),
		SCENE_TEST(the_offset_is_given_only_when_it_is_known),
		SCENE_TEST(no_data_means_none),
		SCENE_TEST(a_site_labels_the_backtrace),
		SCENE_TEST(a_shared_helper_gives_way_to_its_caller),
		SCENE_TEST(missing_and_impossible_parts),
		SCENE_TEST(a_peer_cannot_swell_the_report),
		SCENE_TEST(history_keeps_the_latest_calls),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

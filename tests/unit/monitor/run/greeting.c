/* A follower's monitor starts nothing for a leader that has the key but speaks otherwise. */
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "tests/unit/unit.h"

#include "monitor/monitor.h"
#include "proto/record.h"

static char answer[256];

static void on_message(unsigned peer, const Dmvx__Control *message)
{
	(void)peer;
	assert_int_equal(message->body_case, DMVX__CONTROL__BODY_FAILURE);
	snprintf(answer, sizeof(answer), "%s", message->failure->reason);
}

static void on_lost(unsigned peer, const char *reason)
{
	(void)peer;
	if (!answer[0])
		fail_msg("the follower %s, and gave no reason", reason);
}

static void expect_refusal(const Dmvx__Control *message, const char *words)
{
	static const struct connector_events events = { .message = on_message, .lost = on_lost };
	struct link *ends[2];
	struct error error;

	assert_true(link_pair(ends, &error));
	pid_t follower = fork();

	if (!follower)
		monitor_follow(ends[1], NULL, NULL);
	link_free(ends[1]);
	struct ev_loop *loop = ev_loop_new(EVFLAG_NOENV);
	struct connector *leader = connector_start(loop, false, ends, 1, 60000, &events, &error);

	assert_non_null(leader);
	connector_send(leader, 0, message);
	for (answer[0] = 0; !answer[0];)
		ev_run(loop, EVRUN_ONCE);
	assert_non_null(strstr(answer, words));
	connector_free(leader);
	link_free(ends[0]);
	ev_loop_destroy(loop);
	assert_int_equal(waitpid(follower, NULL, 0), follower);
}

static void expect_hello_refused(u32 version, u32 row_count)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Hello hello = DMVX__HELLO__INIT;

	hello.version = version;
	hello.rows = row_count;
	hello.variant = 1;
	message.body_case = DMVX__CONTROL__BODY_HELLO;
	message.hello = &hello;
	expect_refusal(&message, "speaks another protocol");
}

static void another_protocol_is_refused(void **state)
{
	(void)state;
	expect_hello_refused(PROTOCOL_VERSION - 1, ROW_COUNT);
	expect_hello_refused(PROTOCOL_VERSION + 1, ROW_COUNT);
	expect_hello_refused(PROTOCOL_VERSION, ROW_COUNT + 1);
}

static void nothing_comes_before_the_greeting(void **state)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Begin begin = DMVX__BEGIN__INIT;

	(void)state;
	message.body_case = DMVX__CONTROL__BODY_BEGIN;
	message.begin = &begin;
	expect_refusal(&message, "out of turn");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(another_protocol_is_refused),
		cmocka_unit_test(nothing_comes_before_the_greeting),
	};

	return cmocka_run_group_tests(tests, NULL, NULL);
}

#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "logged.h"
#include "report/alarm.h"

static char printed[8192];
static struct {
	char text[8192];
	struct sockaddr_un address;
	bool may_wait;
} sent;

/* Takes the place of libc's, so that no test alarm reaches the machine's syslog. */
ssize_t sendto(int fd, const void *text, size_t size, int flags, __CONST_SOCKADDR_ARG address,
	       socklen_t length)
{
	snprintf(sent.text, sizeof(sent.text), "%.*s", (int)size, (const char *)text);
	memcpy(&sent.address, address.__sockaddr__, smaller(length, sizeof(sent.address)));
	sent.may_wait = !(flags & MSG_DONTWAIT) && !(fcntl(fd, F_GETFL) & O_NONBLOCK);
	return (ssize_t)size;
}

/* Closes the log, and leaves the operator's line in "printed". */
static void raise_alarm(struct log *log, json_t *fields)
{
	int ends[2];

	assert_int_equal(pipe(ends), 0);
	log_alarm(log, "divergence", fields, ends[1]);
	log_close(log);
	close(ends[1]);
	memset(printed, 0, sizeof(printed));
	assert_true(read(ends[0], printed, sizeof(printed) - 1) > 0);
	close(ends[0]);
}

static json_t *fields_with(const char *summary)
{
	return json_pack("{ss ss}", "id", "0a1b2c3d", "summary", summary);
}

static void says_how_to_see_more(void **state)
{
	AUTO_FREE char *line =
		text_format("%s: bad\\x1b\\x0a; see: dmvx log show 0a1b2c3d '%s/it'\\''s here'\n",
			    program_invocation_short_name, scratch);

	(void)state;
	raise_alarm(open_log("it's here", NULL), fields_with("bad\033\n"));
	assert_string_equal(printed, line);
	assert_logged("it's here", 0, "id", "0a1b2c3d");
	assert_memory_equal(sent.text, "<26>", 4);
	assert_non_null(strstr(sent.text, "]: bad\\x1b\\x0a; see: dmvx log show 0a1b2c3d"));
	assert_string_equal(sent.address.sun_path, "/dev/log");
	assert_false(sent.may_wait);
}

static void an_event_without_an_id_points_to_the_list(void **state)
{
	(void)state;
	raise_alarm(open_log("log", NULL), json_pack("{ss}", "summary", "lost"));
	assert_non_null(strstr(printed, ": lost; see: dmvx log /"));
	raise_alarm(NULL, fields_with("no log"));
	assert_non_null(strstr(printed, ": no log\n"));
}

static void a_full_terminal_does_not_block(void **state)
{
	struct log *log = open_log("log", NULL);
	int ends[2];

	(void)state;
	assert_int_equal(pipe2(ends, O_NONBLOCK), 0);
	while (write(ends[1], printed, sizeof(printed)) > 0)
		;
	fcntl(ends[1], F_SETFL, 0);
	log_alarm(log, "divergence", fields_with("stalled"), ends[1]);
	close(ends[0]);
	log_alarm(log, "divergence", fields_with("unread"), ends[1]);
	log_alarm(log, "divergence", fields_with("none"), -1);
	close(ends[1]);
	assert_int_equal(count_lines("log"), 3);
	log_close(log);
}

static void a_long_line_is_cut_to_one_write(void **state)
{
	AUTO_FREE char *summary = text_format("%6000d", 1);

	(void)state;
	raise_alarm(NULL, fields_with(summary));
	assert_in_range(strlen(printed), 1000, 4096);
}

static void assert_command_succeeds(void)
{
	int status = -1;

	assert_true(wait(&status) > 0);
	assert_int_equal(status, 0);
}

static void a_full_disk_still_alarms(void **state)
{
	(void)state;
	raise_alarm(open_log("/dev/full", "cat >event"), fields_with("bad"));
	assert_non_null(strstr(printed, "bad; cannot write the log /dev/full: No space left"));
	assert_command_succeeds();
	assert_logged("event", 0, "summary", "bad");
}

static void the_command_gets_any_event_without_holding_us_up(void **state)
{
	struct log *log = open_log("log", "read -r word <go; cat >event");
	json_t *fields = fields_with("$(touch injected)");

	(void)state;
	json_object_set_new(fields, "large", json_sprintf("%1000000d", 1));
	assert_int_equal(mkfifo("go", 0600) | mkdir("inner", 0700) | chdir("inner"), 0);
	raise_alarm(log, fields);
	close(open("../go", O_WRONLY));
	assert_command_succeeds();
	assert_logged("../event", 0, "summary", "$(touch injected)");
	assert_int_equal(access("../injected", F_OK), -1);
}

static void the_command_inherits_nothing(void **state)
{
	static const char command[] =
		"[ ! -e /proc/self/fd/42 ] &&"
		"[ /proc/self/fd/1 -ef /dev/null ] &&"
		"[ $(cut -d' ' -f6 /proc/$$/stat) = $$ ] &&"
		"exec sed -En '/^Sig(Blk|Ign):.*[1-9a-f]/q1' /proc/self/status";
	AUTO_CLOSE int ours = dup2(STDERR_FILENO, 42);
	sigset_t blocked;

	(void)state;
	assert_int_equal(ours, 42);
	sigemptyset(&blocked);
	sigaddset(&blocked, SIGUSR1);
	sigprocmask(SIG_BLOCK, &blocked, NULL);
	raise_alarm(open_log("log", command), fields_with("bad"));
	assert_command_succeeds();
}

static void a_command_that_fails_is_logged(void **state)
{
	int status = 0;

	(void)state;
	raise_alarm(open_log("it's here", "[ $# = 0 ] && exit 3"), fields_with("bad"));
	assert_true(wait(&status) > 0);
	assert_logged("it's here", 1, "message",
		      "the --on-event command for a divergence event failed with status 3");
}

static void commands_do_not_pile_up(void **state)
{
	struct log *log = open_log("log", "true");
	unsigned started = 0;

	(void)state;
	/* Until it is reaped, each counts as running. */
	for (unsigned i = 0; i <= ALARM_COMMANDS_MAX; i++)
		log_alarm(log, "divergence", fields_with("bad"), -1);
	while (wait(NULL) > 0)
		started++;
	assert_int_equal(started, ALARM_COMMANDS_MAX);
	log_alarm(log, "divergence", fields_with("bad"), -1);
	assert_command_succeeds();
	log_close(log);
}

static void the_command_outlives_its_directory(void **state)
{
	(void)state;
	assert_int_equal(mkdir("gone", 0700) | chdir("gone"), 0);
	struct log *log = open_log("/dev/null", "cat >event");

	assert_int_equal(chdir("..") | rmdir("gone"), 0);
	raise_alarm(log, fields_with("bad"));
	assert_command_succeeds();
	assert_logged("event", 0, "summary", "bad");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		SCRATCH_TEST(says_how_to_see_more),
		SCRATCH_TEST(an_event_without_an_id_points_to_the_list),
		SCRATCH_TEST(a_full_terminal_does_not_block),
		SCRATCH_TEST(a_long_line_is_cut_to_one_write),
		SCRATCH_TEST(a_full_disk_still_alarms),
		SCRATCH_TEST(the_command_gets_any_event_without_holding_us_up),
		SCRATCH_TEST(the_command_inherits_nothing),
		SCRATCH_TEST(a_command_that_fails_is_logged),
		SCRATCH_TEST(commands_do_not_pile_up),
		SCRATCH_TEST(the_command_outlives_its_directory),
	};

	signal(SIGPIPE, SIG_IGN);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

/* Every way in which a policy is refused, and what the error says. */
#include "policy/paths.h"
#include "tests/unit/policy/reading.h"

struct refusal {
	const char *text, *cause;
};

static void bad_lines_are_refused(void **state)
{
	static const struct refusal cases[] = {
		{ "\r\n\r\n[moniter]",
		  "p:3: unknown section \"moniter\"; did you mean \"monitor\"?" },
		{ "[zzz]", "expected: monitor, calls, files, network, replication, diversity, "
			   "failure, log" },
		{ "[monitor]\nlevle = base",
		  "p:2: unknown key \"levle\"; did you mean \"level\"?" },
		{ "inclde = nginx", "did you mean \"include\"?" },
		{ "level = base", "p:1: the key \"level\" belongs in section [monitor]" },
		{ "[log]\ninclude = nginx", "p:2: \"include\" belongs at the top" },
		{ "[monitor]\nlevel base", "p:2: expected \"[section]\" or \"key = value\"" },
		{ "[monitor", "p:1: expected \"[section]\"" },
		{ "[monitor]\n= base", "p:2: expected \"[section]\"" },
		{ "[]", "p:1: the section has no name" },
		{ "[monitor] level = none", "p:1: text follows the section's name" },
		{ "[files]\nlocal = /caf\xe9", "is not printable UTF-8" },
		{ "[files]\nlocal = /a\u00a0", "no-break space" },
		{ "[files]\nlocal\u00a0= /a", "no-break space" },
		{ "include =\u00a0nginx", "no-break space" },
	};

	(void)state;
	for (size_t i = 0; i < COUNT_OF(cases); i++)
		assert_refused(load_text(cases[i].text), cases[i].cause);
}

static const struct refusal bad_settings[] = {
	{ "monitor.level", "expected SECTION.KEY=VALUE" },
	{ "level=base", "expected SECTION.KEY=VALUE" },
	{ ".include=nginx", "unknown section" },
	{ "monitor.level=socket-wr", "unknown level \"socket-wr\"; did you mean \"socket-rw\"?" },
	{ "monitor.level=lockstep", "unknown level" },
	{ "monitor.checking=", "unknown value \"\"; expected: strict, relaxed" },
	{ "failure.timeout=10", "not a duration" },
	{ "failure.timeout=1.5s", "not a duration" },
	{ "failure.timeout=-1s", "not a duration" },
	{ "failure.recoveries=-1", "not a whole number" },
	{ "failure.recoveries=100001", "from 0 to 100000" },
	{ "failure.stop-signal=15", "not a signal's name" },
	{ "network.peers=localhost:9000", "host names are not looked up" },
	{ "network.peers=127.0.0.1", "with a port" },
	{ "network.peers=127.0.0.1:0", "with a port" },
	{ "network.peers=127.0.0.1:65536", "with a port" },
	{ "network.peers=::1:9000", "[::1]:9000" },
	{ "network.peers=[127.0.0.1]:9000", "with a port" },
	{ "network.peers=fpm.sock", "an absolute path" },
	{ "network.peers=/run/*.sock", "patterns are not expanded" },
	{ "failure.never-ban=example.org", "not an IP address" },
	{ "failure.never-ban=192.0.2.0/33", "not an IP address" },
	{ "failure.never-ban=::/", "not an IP address" },
	{ "failure.timeout=0s", "cannot be zero" },
	{ "failure.timeout=1441m", "limit of 24 hours" },
	{ "failure.timeout=18446744073709551617ms", "limit of 24 hours" },
	{ "calls.deny=sokcet", "unknown call \"sokcet\"; did you mean \"socket\"?" },
	{ "calls.deny=vfrok", "did you mean \"vfork\"?" },
	{ "calls.deny=socketcall", "unknown call" },
	{ "calls.deny=socket connect", "separate calls with commas" },
	{ "calls.deny=exit", "exit cannot be denied" },
	{ "calls.deny=exit_group", "exit_group cannot be denied" },
	{ "calls.deny=rt_sigreturn", "rt_sigreturn cannot be denied" },
	{ "calls.deny=rdtsc", "not a system call" },
	{ "calls.lockstep=rdtsc", "not a system call" },
	{ "calls.lockstep=brk", "it is private" },
	{ "calls.lockstep=madvise", "madvise:MADV_DONTNEED is private" },
	{ "files.local=www", "not absolute" },
	{ "files.local=/a,b", "holds no comma" },
	{ "files.local=/a/../b", "holds \"..\"" },
	{ "files.local=/..", "holds \"..\"" },
	{ "files.local=/a/*", "patterns are not expanded" },
	{ "files.local=/a /b", "several paths" },
	{ "files.local=/a:/b", "several paths" },
	{ "files.local=/a;/b", "several paths" },
	{ "files.local=/a #b", "looks like a comment" },
	{ "files.local=/a; b", "looks like a comment" },
	{ "files.local=/a\n[log]", "not printable" },
	{ "diversity.heap=type", "did you mean \"typed\"" },
};

static void bad_settings_are_refused(void **state)
{
	(void)state;
	for (size_t i = 0; i < COUNT_OF(bad_settings); i++) {
		start_afresh();
		assert_refused(policy_set(&policy, bad_settings[i].text, &errors),
			       bad_settings[i].cause);
	}
}

static void other_encodings_are_refused(void **state)
{
	(void)state;
	write_bytes("p", "\xff\xfe[\0l\0", 6);
	assert_refused(load_file("p"), "p:1: the file is UTF-16");
	write_bytes("p", "\xfe\xff\0[\0l", 6);
	assert_refused(load_file("p"), "p:1: the file is UTF-16");
	write_bytes("p", "[log]\n\0data = none", 18);
	assert_refused(load_file("p"), "p:2: a NUL byte");
}

static void sizes_are_limited(void **state)
{
	AUTO_FREE char *line = text_format("#%*s", (int)POLICY_LINE_MAX, "");
	AUTO_FREE char *path = text_format("[files]\nlocal = /%04095d", 0);
	static char blank[POLICY_SIZE_MAX + 2];
	struct error error;

	(void)state;
	assert_refused(load_text(line), "p:1: the line is longer than the limit of 64 KiB");
	assert_refused(load_text(path), "limit of 4095 bytes");
	memset(blank, '\n', POLICY_SIZE_MAX + 1);
	assert_refused(load_text(blank), "p: larger than the limit of 1 MiB");
	assert_false(policy_from_text(&policy, blank, &error));
	assert_non_null(strstr(error.text, "limit of 1 MiB"));
}

static unsigned paths_that_fit(int digits)
{
	start_afresh();
	for (unsigned count = 0; count <= PATHS_MAX; count++) {
		AUTO_FREE char *setting = text_format("files.local=/%0*u", digits, count);

		if (!policy_set(&policy, setting, &errors)) {
			assert_refused(false, "a list holds at most");
			return count;
		}
	}
	return 0;
}

static void lists_are_limited(void **state)
{
	(void)state;
	assert_int_equal(paths_that_fit(4), PATHS_MAX);
	/* The last of these would leave no room for the list's end. */
	assert_int_equal(paths_that_fit(1022), TREES_SIZE / 1024 - 1);
}

static unsigned shown;

static void count_shown(const char *text)
{
	shown += !strncmp(text, "p:", 2);
}

static void every_error_is_reported_once(void **state)
{
	(void)state;
	assert_false(load_text("[calls]\ndeny = aa, read, bb\nnonsense\nnonsense\n"
			       "[zzz]\na = 1\n[log\ndata = none\n[log]\n[log\nb = 2\n"));
	assert_int_equal(errors.count, 1);
	errors = (struct policy_errors){ .each = count_shown };
	assert_false(policy_load(&policy, "p", &errors));
	assert_int_equal(shown, 7);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(bad_lines_are_refused),
		cmocka_unit_test(bad_settings_are_refused),
		cmocka_unit_test(other_encodings_are_refused),
		cmocka_unit_test(sizes_are_limited),
		cmocka_unit_test(lists_are_limited),
		cmocka_unit_test(every_error_is_reported_once),
	};

	return cmocka_run_group_tests(tests, enter_scratch, leave_scratch);
}

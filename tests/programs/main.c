/* Lists, describes or runs the cases that are linked into this program. */
#include "tests/programs/check.h"

extern const void *const __start_cases[], *const __stop_cases[];

static int sink = -1;

void check_failed(const char *file, int line, const char *text)
{
	dprintf(STDERR_FILENO, "%s:%d: failed: %s (errno: %m)\n", file, line, text);
	_exit(1);
}

void skip(const char *reason)
{
	dprintf(STDERR_FILENO, "skipped: %s\n", reason);
	_exit(77);
}

void consume(const void *bytes, size_t size)
{
	CHECK(write(sink, bytes, size) == (ssize_t)size);
}

static const struct test_case *find_case(const char *name)
{
	for (const void *const *entry = __start_cases; entry != __stop_cases; entry++) {
		const struct test_case *test = *entry;

		if (!strcmp(test->name, name))
			return test;
	}
	fprintf(stderr, "no case named %s; try --list\n", name);
	exit(2);
}

static void list_cases(void)
{
	for (const void *const *entry = __start_cases; entry != __stop_cases; entry++)
		puts(((const struct test_case *)*entry)->name);
}

static void describe_case(const struct test_case *test)
{
	if (test->needs)
		test->needs();
	printf("options=%s\nnotice=%s\nkind=%s\n", test->options ?: "", test->notice ?: "",
	       test->kind ?: "");
	printf("counters=%s\n", test->counters ?: "");
	printf("status=%d\nin_process=%d\n", test->status, test->in_process);
	printf("ends=%d\n", test->ends);
	printf("monitored_only=%d\ndetaches=%d\nwithholds=%d\n", test->monitored_only,
	       test->detaches, test->withholds);
}

int main(int argc, char **argv)
{
	if (argc == 2 && !strcmp(argv[1], "--list")) {
		list_cases();
	} else if (argc == 3 && !strcmp(argv[1], "--describe")) {
		describe_case(find_case(argv[2]));
	} else if (argc == 2) {
		sink = OK(open("/dev/null", O_WRONLY | O_CLOEXEC));
		find_case(argv[1])->run();
	} else {
		fprintf(stderr, "usage: %s CASE | --list | --describe CASE\n", argv[0]);
		return 2;
	}
	return 0;
}

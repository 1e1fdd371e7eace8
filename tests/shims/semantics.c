/* What programs may expect of the temporary-name functions, from glibc and the shims alike. */
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "tests/shims/obsolete.h"
#include "tests/unit/unit.h"

#define ASSERT_FAILS(failed, cause) (errno = 0, assert_true(failed), assert_int_equal(errno, cause))

static void assert_made(const char *path, mode_t mode)
{
	struct stat status;

	assert_null(strstr(path, "XXXXXX"));
	assert_int_equal(stat(path, &status), 0);
	assert_int_equal(status.st_mode, mode);
	assert_int_equal(remove(path), 0);
}

static void files_are_private_and_take_flags(void **state)
{
	char path[] = "/tmp/dmvx-XXXXXX.txt";

	(void)state;
	errno = EDOM;
	AUTO_CLOSE int fd = mkostemps(path, 4, O_WRONLY | O_APPEND | O_CLOEXEC);

	assert_int_equal(errno, EDOM);
	assert_int_equal(fcntl(fd, F_GETFL) & (O_ACCMODE | O_APPEND), O_RDWR | O_APPEND);
	assert_int_equal(fcntl(fd, F_GETFD), FD_CLOEXEC);
	assert_string_equal(path + 16, ".txt");
	assert_made(path, S_IFREG | 0600);
}

static void directories_are_private(void **state)
{
	char path[] = "/tmp/dmvx-XXXXXX";

	(void)state;
	assert_ptr_equal(mkdtemp(path), path);
	assert_made(path, S_IFDIR | 0700);
}

static void bad_templates_fail(void **state)
{
	char five[] = "aXXXXX", six[] = "XXXXXX", nowhere[] = "/dev/null/XXXXXX";

	(void)state;
	ASSERT_FAILS(mkstemp(five) == -1, EINVAL);
	ASSERT_FAILS(mkstemps(six + 1, 0) == -1, EINVAL);
	ASSERT_FAILS(mkstemps(six, 1) == -1, EINVAL);
	ASSERT_FAILS(mkstemps(six, -1) == -1, EINVAL);
	ASSERT_FAILS(!mkdtemp(five), EINVAL);
	assert_string_equal(five, "aXXXXX");
	ASSERT_FAILS(OBSOLETE(mktemp)(five) == five && !five[0], EINVAL);
	ASSERT_FAILS(mkstemp(nowhere) == -1, ENOTDIR);
}

static void tmpfile_has_no_name(void **state)
{
	AUTO_FCLOSE FILE *file = tmpfile();
	struct stat status;

	(void)state;
	assert_int_equal(fputc('a', file), 'a');
	rewind(file);
	assert_int_equal(fgetc(file), 'a');
	assert_int_equal(fstat(fileno(file), &status), 0);
	assert_int_equal(status.st_nlink, 0);
}

static void assert_unused(const char *path, const char *start)
{
	assert_int_equal(strlen(path), strlen(start) + 6);
	assert_memory_equal(path, start, strlen(start));
	ASSERT_FAILS(access(path, F_OK), ENOENT);
}

static void assert_tempnam(const char *directory, const char *prefix, const char *start)
{
	AUTO_FREE char *path = OBSOLETE(tempnam)(directory, prefix);

	assert_unused(path, start);
}

static void names_go_in_the_first_directory_that_exists(void **state)
{
	bool keeps_slashes = strverscmp(gnu_get_libc_version(), "2.40") >= 0;
	char path[L_tmpnam];

	(void)state;
	setenv("TMPDIR", "/usr", 1);
	assert_tempnam("/etc", "", "/usr/file");
	assert_unused(OBSOLETE(tmpnam)(NULL), "/tmp/file");
	assert_ptr_equal(OBSOLETE(tmpnam)(path), path);
	assert_null(OBSOLETE(tmpnam_r)(NULL));
	setenv("TMPDIR", "/dev/null", 1);
	assert_tempnam("/etc//", "abcdefg", keeps_slashes ? "/etc//abcde" : "/etc/abcde");
	assert_tempnam("/etc/", "a", "/etc/a");
	assert_tempnam("/", "a", keeps_slashes ? "/a" : "//a");
	assert_tempnam("/dev/null", NULL, "/tmp/file");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(files_are_private_and_take_flags),
		cmocka_unit_test(directories_are_private),
		cmocka_unit_test(bad_templates_fail),
		cmocka_unit_test(tmpfile_has_no_name),
		cmocka_unit_test(names_go_in_the_first_directory_that_exists),
	};

	umask(0);
	return cmocka_run_group_tests(tests, NULL, NULL);
}

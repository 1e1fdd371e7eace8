/* Prints a name from each function that makes them. Files stay in the working directory. */
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "tests/shims/obsolete.h"

#define SHOW(call)                                  \
	do {                                        \
		char name[] = "XXXXXX";             \
		if ((long)(call) == -1 || !name[0]) \
			abort();                    \
		printf("%s %s\n", #call, name);     \
	} while (0)

/* Takes the shims' calls, and plays a file system without O_TMPFILE. */
int open_named(const char *path, int flags, mode_t mode) __asm__("open");
int open_named(const char *path, int flags, mode_t mode)
{
	if ((flags & O_TMPFILE) != O_TMPFILE)
		return (int)syscall(SYS_openat, AT_FDCWD, path, flags, mode);
	errno = EOPNOTSUPP;
	return -1;
}

static void show_file(FILE *file)
{
	char link[32], path[PATH_MAX] = "";

	snprintf(link, sizeof(link), "/proc/self/fd/%d", fileno(file));
	if (readlink(link, path, sizeof(path) - 1) < 0)
		abort();
	puts(path);
	fclose(file);
}

int main(void)
{
	char path[L_tmpnam], *made = OBSOLETE(tempnam)(".", NULL);

	puts(made);
	free(made);
	puts(OBSOLETE(tmpnam)(NULL));
	puts(OBSOLETE(tmpnam_r)(path));
	show_file(tmpfile());
	show_file(tmpfile64());
	SHOW(OBSOLETE(mktemp)(name));
	SHOW(mkdtemp(name));
	SHOW(mkstemp(name));
	SHOW(mkstemp64(name));
	SHOW(mkostemp(name, 0));
	SHOW(mkostemp64(name, 0));
	SHOW(mkstemps(name, 0));
	SHOW(mkstemps64(name, 0));
	SHOW(mkostemps(name, 0, 0));
	SHOW(mkostemps64(name, 0, 0));
	return 0;
}

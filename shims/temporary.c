/* glibc's temporary names, which it seeds with the address of a variable on the stack. */
#include <errno.h>
#include <fcntl.h>
#include <gnu/libc-version.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "shims/shim.h"

#define BLANK "XXXXXX"
#define BLANK_LENGTH (sizeof(BLANK) - 1)
#define PREFIX_MAX 5

/* Tries to take a name. It fails with EEXIST if another one is worth trying. */
typedef int claim_fn(const char *path, int flags);

static int claim_file(const char *path, int flags)
{
	return open(path, (flags & ~O_ACCMODE) | O_RDWR | O_CREAT | O_EXCL, 0600);
}

static int claim_directory(const char *path, int flags)
{
	(void)flags;
	return mkdir(path, 0700);
}

static int claim_name(const char *path, int flags)
{
	struct stat status;

	(void)flags;
	if (!lstat(path, &status))
		errno = EEXIST;
	return errno == ENOENT ? 0 : -1;
}

static bool fill_blank(char *blank)
{
	static const char letters[] =
		"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789";
	u64 bits;

	if (!entropy_fill(&bits, sizeof(bits)))
		return false;
	for (size_t i = 0; i < BLANK_LENGTH; i++, bits /= sizeof(letters) - 1)
		blank[i] = letters[bits % (sizeof(letters) - 1)];
	return true;
}

static int generate(char *template, int suffix, int flags, claim_fn *claim)
{
	size_t length = strlen(template), tail = BLANK_LENGTH + (size_t)suffix;
	int before = errno;

	if (suffix < 0 || length < tail ||
	    memcmp(template + length - tail, BLANK, BLANK_LENGTH) != 0) {
		errno = EINVAL;
		return -1;
	}
	for (int tries = 0; tries < TMP_MAX && fill_blank(template + length - tail); tries++) {
		int result = claim(template, flags);

		if (result >= 0)
			errno = before;
		if (result >= 0 || errno != EEXIST)
			return result;
	}
	return -1;
}

EXPORTED int mkstemp(char *template)
{
	return generate(template, 0, 0, claim_file);
}

EXPORTED int mkostemp(char *template, int flags)
{
	return generate(template, 0, flags, claim_file);
}

EXPORTED int mkstemps(char *template, int suffix)
{
	return generate(template, suffix, 0, claim_file);
}

EXPORTED int mkostemps(char *template, int suffix, int flags)
{
	return generate(template, suffix, flags, claim_file);
}

EXPORTED char *mkdtemp(char *template)
{
	return generate(template, 0, 0, claim_directory) ? NULL : template;
}

EXPORTED char *mktemp(char *template)
{
	if (generate(template, 0, 0, claim_name))
		template[0] = '\0';
	return template;
}

/* glibc makes up a name only where the file system lacks O_TMPFILE, as NFS and 9p do. */
EXPORTED FILE *tmpfile(void)
{
	char path[] = P_tmpdir "/tmpf" BLANK;
	int fd = open(P_tmpdir, O_RDWR | O_TMPFILE | O_EXCL, 0600);

	if (fd < 0) {
		fd = generate(path, 0, 0, claim_file);
		if (fd < 0)
			return NULL;
		unlink(path);
	}
	FILE *file = fdopen(fd, "w+b");

	if (!file)
		close(fd);
	return file;
}

static bool is_directory(const char *path)
{
	struct stat status;

	return path && !stat(path, &status) && S_ISDIR(status.st_mode);
}

/* An unused name in the directory, or with NULL in the system's. */
static bool name_in(char *path, size_t room, const char *directory, const char *prefix)
{
	if (!directory && !is_directory(P_tmpdir)) {
		errno = ENOENT;
		return false;
	}
	directory = directory ? directory : P_tmpdir;
	int length = (int)strlen(directory);

	/* Before 2.40, glibc dropped the final slashes. Now its own stands for the last of them. */
	if (strverscmp(gnu_get_libc_version(), "2.40") >= 0)
		length -= directory[length - 1] == '/';
	else
		while (length > 1 && directory[length - 1] == '/')
			length--;
	if ((size_t)snprintf(path, room, "%.*s/%.*s" BLANK, length, directory, PREFIX_MAX,
			     prefix && *prefix ? prefix : "file") >= room) {
		errno = EINVAL;
		return false;
	}
	return !generate(path, 0, 0, claim_name);
}

EXPORTED char *tmpnam_r(char path[L_tmpnam])
{
	return path && name_in(path, L_tmpnam, NULL, NULL) ? path : NULL;
}

EXPORTED char *tmpnam(char path[L_tmpnam])
{
	static char last[L_tmpnam];
	char made[L_tmpnam];

	if (!name_in(made, sizeof(made), NULL, NULL))
		return NULL;
	return memcpy(path ? path : last, made, strlen(made) + 1);
}

EXPORTED char *tempnam(const char *directory, const char *prefix)
{
	const char *chosen = secure_getenv("TMPDIR");
	char path[FILENAME_MAX];

	if (!is_directory(chosen))
		chosen = is_directory(directory) ? directory : NULL;
	return name_in(path, sizeof(path), chosen, prefix) ? strdup(path) : NULL;
}

/* File offsets have 64 bits anyway on every ISA that dmvx supports. */
#define ALIAS_64(name) EXPORTED __typeof__(name##64) name##64 __attribute__((alias(#name)))

ALIAS_64(mkstemp);
ALIAS_64(mkostemp);
ALIAS_64(mkstemps);
ALIAS_64(mkostemps);
ALIAS_64(tmpfile);

#include "policy/paths.h"

/* Why the path cannot mean what it seems to, or could not be written to a file and read back. */
static const char *flaw(const char *path)
{
	if (path[0] != '/')
		return "is not absolute; a path starts with \"/\", has no quotes and holds no "
		       "comma";
	if (strlen(path) >= PATH_MAX)
		return "is longer than the limit of 4095 bytes";
	for (const char *at = path + 1; *at; at++) {
		if ((u8)*at < ' ' || *at == 0x7f)
			return "holds a control character";
		if (*at == '*')
			return "holds \"*\", but patterns are not expanded; name the directory";
		if (*at == '/' && strchr(" ;:", at[-1]))
			return "looks like several paths; separate them with commas";
		if (strchr("#;", *at) && (at[-1] == ' ' || at[1] == ' '))
			return "holds \"#\" or \";\" beside a space, which looks like a comment";
		if (!strncmp(at - 1, "/..", 3) && (at[2] == '/' || !at[2]))
			return "holds \"..\"; name the place directly";
	}
	return NULL;
}

/* Drops empty and "." components. */
static void normalise(char normal[PATH_MAX], const char *path)
{
	char *end = normal;

	while (*path) {
		size_t length = 1 + strcspn(path + 1, "/");

		if (length > 2 || (length == 2 && path[1] != '.'))
			end = mempcpy(end, path, length);
		path += length;
	}
	if (end == normal)
		*end++ = '/';
	*end = '\0';
}

static bool append(struct trees *trees, const char *path, struct error *error)
{
	const char *end = trees->paths;
	unsigned count = 0;

	for (; *end; end = paths_next(end), count++)
		if (!strcmp(end, path))
			return true;
	size_t used = (size_t)(end - trees->paths), size = strlen(path) + 1;

	if (count == PATHS_MAX || used + size >= TREES_SIZE)
		return fail(error,
			    "no room for \"%.200s\": a list holds at most %d paths and %lu KiB; "
			    "name a directory above them",
			    path, PATHS_MAX, TREES_SIZE / KIB);
	memcpy(trees->paths + used, path, size);
	trees->paths[used + size] = '\0';
	return true;
}

bool path_read(const char *path, char normal[PATH_MAX], struct error *error)
{
	const char *why = flaw(path);

	if (why)
		return fail(error, "the path \"%.200s\" %s", path, why);
	normalise(normal, path);
	return true;
}

bool paths_add(struct trees *trees, const char *path, struct error *error)
{
	char normal[PATH_MAX];

	return path_read(path, normal, error) && append(trees, normal, error);
}

/*
 * A path is allowed if the file that it leads to is in the list, and nobody outside the list can
 * make it lead elsewhere between this check and its use.
 */
#include "policy/allow.h"

#include <errno.h>
#include <linux/magic.h>
#include <string.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/cleanup.h"

#define NOT_LISTED "not in its --allow list"

static const struct loader_variable {
	const char *prefix, *separators;
	bool empty_is_here; /* An empty entry means the working directory. */
} loader_variables[] = {
	{ "LD_PRELOAD=", ": ", false },
	{ "LD_AUDIT=", ":", false },
	{ "LD_LIBRARY_PATH=", ":;", true },
	{ "LD_ORIGIN_PATH=", "", false },
};

static bool append(struct trees *allowed, const char *path, struct error *error)
{
	size_t used = 0, size = strlen(path) + 1;

	if (trees_hold(allowed, path))
		return true;
	while (allowed->paths[used])
		used += strlen(allowed->paths + used) + 1;
	if (used + size >= TREES_SIZE)
		return fail(error, "the --allow list is too long; name trees in place of files");
	memcpy(allowed->paths + used, path, size);
	allowed->paths[used + size] = '\0';
	return true;
}

bool allow_add(struct trees *allowed, const char *path, struct error *error)
{
	AUTO_FREE char *real = realpath(path, NULL);
	AUTO_FREE char *spelled = must(strdup(path));

	if (!real)
		return fail(error, "cannot allow %s: %s", path, strerror(errno));
	for (size_t size = strlen(spelled); size > 1 && spelled[size - 1] == '/'; size--)
		spelled[size - 1] = '\0';
	/* The operator's own spelling is listed too, which vouches for the links in it. */
	return append(allowed, real, error) && (*path != '/' || append(allowed, spelled, error));
}

/* Whether only root can change the links in a directory, as with /bin and /etc/alternatives. */
static bool is_the_systems(const char *directory)
{
	AUTO_FREE char *path = text_format("%s/", directory);
	struct statfs mount;
	struct stat status;

	/* Links under /proc lead somewhere else for each process. */
	if (statfs(path, &mount) || mount.f_type == PROC_SUPER_MAGIC)
		return false;
	for (char *slash; (slash = strrchr(path, '/')); *slash = '\0') {
		slash[1] = '\0';
		if (stat(path, &status) || status.st_uid || status.st_mode & (S_IWGRP | S_IWOTH))
			return false;
	}
	return true;
}

/* Moves the resolved path on by one name. Returns NULL, or why that is refused. */
static const char *step(const struct trees *allowed, bool vouched, char **at, const char *name)
{
	AUTO_FREE char *from = *at;
	AUTO_FREE char *next = text_format("%s/%s", strcmp(from, "/") ? from : "", name);
	struct stat status;
	bool is_link = !lstat(next, &status) && S_ISLNK(status.st_mode);
	bool climbs = !strcmp(name, "..");

	*at = is_link || climbs ? realpath(next, NULL) : must(strdup(next));
	if (!*at)
		return NOT_LISTED;
	if (climbs && !trees_hold(allowed, from))
		return "it is reached by \"..\" from a place " NOT_LISTED;
	if (is_link && !vouched && !trees_hold(allowed, next) && !is_the_systems(from))
		return "it is reached by a link that is " NOT_LISTED;
	return NULL;
}

static const char *judge(const struct trees *allowed, const char *path)
{
	AUTO_FREE char *names = must(strdup(path));
	AUTO_FREE char *at = must(strdup("/"));
	const char *fault = NULL;
	bool vouched = trees_hold(allowed, path);

	if (*path != '/')
		return "only an absolute path can be in its --allow list";
	for (char *rest = names, *name; at && (name = strsep(&rest, "/"));) {
		if (!*name || !strcmp(name, "."))
			continue;

		const char *found = step(allowed, vouched, &at, name);

		fault = fault ? fault : found;
	}
	return at && trees_hold(allowed, at) ? fault : NOT_LISTED;
}

bool allow_path(const struct trees *allowed, const char *path, struct error *error)
{
	const char *fault = judge(allowed, path);

	return !fault || fail(error, "refused %.800s: %s", path, fault);
}

static const char *judge_entry(const struct trees *allowed, const struct loader_variable *kind,
			       const char *entry)
{
	if (!*entry)
		return kind->empty_is_here ? "an empty entry means the working directory" : NULL;
	if (strchr(entry, '$'))
		return "the loader would expand \"$\"; write the path out";
	return judge(allowed, entry);
}

static bool allow_entries(const struct trees *allowed, const struct loader_variable *kind,
			  const char *value, struct error *error)
{
	AUTO_FREE char *entries = must(strdup(value));

	for (char *rest = entries, *entry; (entry = strsep(&rest, kind->separators));) {
		const char *fault = judge_entry(allowed, kind, entry);

		if (fault)
			return fail(error, "refused %s%.800s: %s", kind->prefix,
				    *entry ? entry : value, fault);
	}
	return true;
}

bool allow_variable(const struct trees *allowed, const char *variable, struct error *error)
{
	for (size_t i = 0; i < COUNT_OF(loader_variables); i++) {
		const struct loader_variable *kind = &loader_variables[i];
		size_t size = strlen(kind->prefix);

		/* The loader takes an empty variable as unset. */
		if (!strncmp(variable, kind->prefix, size) && variable[size])
			return allow_entries(allowed, kind, variable + size, error);
	}
	return true;
}

/*
 * The file that a learned policy goes to. It is only ever appended to, so its text, owner, mode
 * and links stay as they are, and a failure is undone by cutting it back.
 */
#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/learn/learn.h"
#include "policy/load.h"
#include "policy/source.h"

bool learn_file_load(const char *path, struct policy *policy, char **text)
{
	struct policy_errors errors = { 0 };
	struct source source = { 0 };

	policy_defaults(policy);
	bool loaded = policy_load(policy, path, &errors) &&
		      source_read(&source, path, NULL, &errors.first);

	if (!loaded)
		complain("%s", errors.first.text);
	else if (text)
		*text = must(strdup(source.text));
	source_release(&source);
	return loaded;
}

static bool is_valid(const char *path)
{
	static struct policy policy;

	return learn_file_load(path, &policy, NULL);
}

static void match_shipped(const char *shipped, void *context)
{
	const char **name = context;

	if (*name && !strcasecmp(*name, shipped))
		*name = NULL;
}

char *learn_file_includable(const char *name)
{
	const char *file = name;

	if (!is_valid(name))
		return NULL;
	source_each_shipped(match_shipped, &file);
	if (!file)
		return must(strdup(name));
	char *path = realpath(file, NULL);

	if (path && draft_can_hold_path(path))
		return path;
	complain("a policy cannot include %s by its path; copy it to a plainer one", name);
	free(path);
	return NULL;
}

static bool cannot_write(const char *path)
{
	complain("cannot write %s: %m", path);
	return false;
}

/* An empty file, as mktemp leaves one, has nothing to lose. */
static bool may_extend(const char *path, const struct stat *status, bool merge)
{
	if (!S_ISREG(status->st_mode))
		complain("%s is not a regular file; without -o the policy goes to standard output",
			 path);
	else if (status->st_size && !merge)
		complain("%s exists; extend it with --merge, or name another file", path);
	else
		return true;
	return false;
}

/* Before the run, so that nobody applies an hour of load in vain. */
bool learn_file_check(const char *path, bool merge)
{
	AUTO_FREE char *copy = must(strdup(path));
	struct stat status;

	if (!stat(path, &status))
		return may_extend(path, &status, merge) &&
		       (!access(path, W_OK) || cannot_write(path)) && is_valid(path);
	if (errno != ENOENT)
		return cannot_write(path);
	if (merge)
		complain("%s does not exist; leave out --merge to start a policy", path);
	return !merge && (!access(dirname(copy), W_OK | X_OK) || cannot_write(path));
}

static bool append(int fd, const char *text)
{
	for (ssize_t written; *text; text += written)
		if ((written = write(fd, text, strlen(text))) < 0)
			return false;
	return !fsync(fd);
}

bool learn_file_write(const char *path, bool merge, const char *text)
{
	const int flags = O_WRONLY | O_APPEND | O_NONBLOCK | O_CLOEXEC;
	AUTO_CLOSE int fd = merge ? -1 : open(path, flags | O_CREAT | O_EXCL, 0644);
	bool created = fd >= 0;
	struct stat before;

	if (!created && (merge || errno == EEXIST))
		fd = open(path, flags);
	if (fd < 0 || fstat(fd, &before))
		return cannot_write(path);
	if (!may_extend(path, &before, merge))
		return false;
	if ((append(fd, text) || cannot_write(path)) && is_valid(path))
		return true;
	if (created ? unlink(path) : ftruncate(fd, before.st_size))
		complain("cannot take the new text out of %s again: %m", path);
	return false;
}

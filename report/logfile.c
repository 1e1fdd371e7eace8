#include "report/logfile.h"

#include <errno.h>
#include <fcntl.h>
#include <libgen.h>
#include <signal.h>
#include <string.h>
#include <sys/file.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "base/path.h"

#define LOG_NAME "dmvx.jsonl"
#define WAY_OUT "choose another with --log FILE"
#define LOCK_WAIT_MS 200

/* The XDG specification has relative paths ignored, and they make no sense for the others. */
static const char *folder_in(const char *variable)
{
	const char *value = getenv(variable);

	return value && value[0] == '/' ? value : NULL;
}

char *logfile_default(void)
{
	const char *logs = folder_in("LOGS_DIRECTORY");
	const char *state = folder_in("XDG_STATE_HOME");
	const char *home = folder_in("HOME");

	if (logs)
		return text_format("%.*s/" LOG_NAME, (int)strcspn(logs, ":"), logs);
	if (state)
		return text_format("%s/dmvx/" LOG_NAME, state);
	return home ? text_format("%s/.local/state/dmvx/" LOG_NAME, home) : NULL;
}

/* Leaves in errno why the first missing folder could not be made. */
static bool make_folders(char *path)
{
	for (char *slash = strchr(path + 1, '/'); slash; slash = strchr(slash + 1, '/')) {
		*slash = '\0';
		bool there = mkdir(path, 0700) == 0 || errno == EEXIST;

		*slash = '/';
		if (!there)
			return false;
	}
	return true;
}

static int open_to_append(const char *path)
{
	return open(path, O_WRONLY | O_APPEND | O_CREAT | O_NONBLOCK | O_NOCTTY | O_CLOEXEC, 0600);
}

static bool takes_appends(const char *path)
{
	AUTO_CLOSE int fd = open_to_append(path);
	struct stat status;

	/* A FIFO's reader may come later. */
	return fd >= 0 || (errno == ENXIO && stat(path, &status) == 0 && S_ISFIFO(status.st_mode));
}

char *logfile_prepare(const char *file, struct error *error)
{
	/* Links stay unresolved, so that one may be pointed at a new file during the run. */
	char *path = file ? absolute_path(file) : logfile_default();

	if (!path) {
		fail(error, "no place for the log: HOME names no folder; give one with --log FILE");
		return NULL;
	}
	if (path[0] == '/' && (file || make_folders(path)) && takes_appends(path))
		return path;
	fail(error, "cannot write the log %s: %m; " WAY_OUT, file ? file : path);
	free(path);
	return NULL;
}

static int open_unnamed_beside(char *path)
{
	return open(dirname(path), O_TMPFILE | O_EXCL | O_RDWR | O_CLOEXEC, 0600);
}

int logfile_open_unnamed(const char *log, struct error *error)
{
	const char *given = folder_in("STATE_DIRECTORY");
	AUTO_FREE char *usual =
		given ? text_format("%.*s/" LOG_NAME, (int)strcspn(given, ":"), given)
		      : logfile_default();
	AUTO_FREE char *chosen = must(strdup(log));
	int fd = usual && make_folders(usual) ? open_unnamed_beside(usual) : -1;

	if (fd < 0 && (fd = open_unnamed_beside(chosen)) < 0)
		fail(error,
		     "cannot make a file in the state directory, or beside %s: %m; set "
		     "XDG_STATE_HOME to a folder that takes O_TMPFILE",
		     log);
	return fd;
}

/*
 * Another run's append looks torn while it is under way, so runs take turns. The wait is short,
 * since a stopped holder must not hold up an alarm: going on costs at worst an empty line.
 */
static void take_turn(int fd)
{
	for (int waited = 0; waited < LOCK_WAIT_MS; waited++) {
		if (flock(fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK)
			return;
		usleep(1000);
	}
}

static bool ends_in_mid_line(const char *path)
{
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_NONBLOCK | O_NOCTTY | O_CLOEXEC);
	char last;

	return fd >= 0 && lseek(fd, -1, SEEK_END) >= 0 && read(fd, &last, 1) == 1 && last != '\n';
}

static ssize_t write_once(int fd, const char *text)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN }, before;

	sigaction(SIGXFSZ, &ignore, &before);
	errno = ENOSPC; /* The cause to give for a short write, which sets none. */
	ssize_t written = write(fd, text, strlen(text));

	sigaction(SIGXFSZ, &before, NULL);
	return written;
}

bool write_whole(int fd, const char *text)
{
	return write_once(fd, text) == (ssize_t)strlen(text);
}

bool logfile_append(const char *path, const char *text, bool *torn)
{
	AUTO_CLOSE int fd = open_to_append(path);
	struct stat status;

	if (fd < 0 || fstat(fd, &status) < 0)
		return false;
	if (S_ISREG(status.st_mode)) {
		take_turn(fd);
		*torn = ends_in_mid_line(path);
	}
	AUTO_FREE char *line = text_format("%s%s\n", *torn ? "\n" : "", text);
	ssize_t written = write_once(fd, line);

	if (written > 0)
		*torn = line[written - 1] != '\n';
	return written == (ssize_t)strlen(line);
}

#include "cli/metrics/start.h"

#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/file.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "cli/metrics/protocol.h"
#include "connector/link/address.h"

/* The last run's server ends a moment after its program, so a quick restart can meet it. */
#define BUSY_TRIES 50
#define BUSY_PAUSE_US 20000

static bool parse(const char *text, struct address *address, struct error *error)
{
	/* The name differs if the port was left out. Port 0 would be one that nobody can find. */
	if (address_parse(text, address, error) && !strcmp(text, address->name) &&
	    strcmp(address->port, "0") != 0)
		return true;
	return fail(error,
		    "--metrics: bad address \"%.300s\"; write HOST:PORT with a port from 1 to "
		    "65535, such as 127.0.0.1:9447, 0.0.0.0:9447 or [::]:9447",
		    text);
}

bool metrics_check_address(const char *text, struct error *error)
{
	struct address address;

	return parse(text, &address, error);
}

int metrics_listen(const char *text, struct error *error)
{
	struct address address;
	int fd, tries = 0;

	if (!parse(text, &address, error))
		return -1;
	while ((fd = address_listen(&address, error)) == -EADDRINUSE && ++tries < BUSY_TRIES)
		usleep(BUSY_PAUSE_US);
	if (fd >= 0)
		return fd;
	fail(error, "--metrics: %s; choose another address or port", error->text);
	return -1;
}

/* Gives the descriptors the numbers of enum metrics_fd. The last may be -1. */
static bool place_descriptors(int fds[])
{
	const int count = METRICS_FD_END - METRICS_LISTENER;

	/* First out of the way, since one may have the number that another is to get. */
	for (int i = 0; i < count && fds[i] >= 0; i++)
		if ((fds[i] = fcntl(fds[i], F_DUPFD_CLOEXEC, METRICS_FD_END)) < 0)
			return false;
	for (int i = 0; i < count && fds[i] >= 0; i++)
		if (dup2(fds[i], METRICS_LISTENER + i) < 0)
			return false;
	return true;
}

/* With no environment, which may hold the program's secrets. */
static _Noreturn void become_server(char *const words[], int listener, int starter, int lifeline)
{
	int fds[] = { listener, starter, lifeline };

	if (place_descriptors(fds))
		execve(words[0], words, (char *[]){ NULL });
	dprintf(fds[1], "cannot be run: %m; check dmvx's installation");
	_exit(STATUS_CANNOT_START);
}

static bool await_ready(int channel, const char *path, struct error *error)
{
	char reply[sizeof(error->text)] = "";

	if (recv(channel, reply, sizeof(reply) - 1, 0) <= 0)
		return fail(error, "--metrics: %s did not start; run it by hand to see why", path);
	return !strcmp(reply, METRICS_READY) || fail(error, "--metrics: %s %s", path, reply);
}

/* Returns our end of METRICS_STARTER, or -1. For dmvxd there is no lifeline, pid or name. */
static int spawn(int listener, int lifeline, const char *pid, const char *name, struct error *error)
{
	AUTO_FREE char *path = home_path(METRICS_PROGRAM);
	char *const words[] = { path, (char *)pid, (char *)name, NULL };
	int ends[2];

	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, ends)) {
		fail(error, "--metrics: cannot make a socket: %s", strerror(errno));
		return -1;
	}
	AUTO_CLOSE int channel = ends[0];
	/* Through a child that ends at once and raises no SIGCHLD, so that we keep no child. */
	long between = syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (!between && !fork())
		become_server(words, listener, ends[1], lifeline);
	if (!between)
		_exit(0);
	close(ends[1]);
	if (between > 0)
		waitpid((pid_t)between, NULL, __WALL);
	return await_ready(channel, path, error) ? take_fd(&channel) : -1;
}

int metrics_start(int listener, struct error *error)
{
	return spawn(listener, -1, NULL, NULL, error);
}

/*
 * Returns a file that others cannot lock until the run has ended, or -1.
 *
 * The run's end is not this process's, since a program may daemonise, and a pipe cannot show it,
 * since the monitor closes what it inherits. So we lock a file and keep it only by a mapping. Every
 * fork of dmvx-run inherits that, the monitor among them, and the program loses it at its exec.
 * The kernel drops the lock with the last mapping, however the processes end.
 */
static int make_lifeline(struct error *error)
{
	AUTO_CLOSE int file = memfd_create("dmvx-lifeline", MFD_CLOEXEC);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", file);
	int other = -1;

	/* Opened anew, because a duplicate would share the lock. */
	if (file < 0 || flock(file, LOCK_EX) ||
	    mmap(NULL, 1, PROT_NONE, MAP_SHARED, file, 0) == MAP_FAILED ||
	    (other = open(path, O_RDONLY | O_CLOEXEC)) < 0)
		fail(error, "--metrics: cannot make a lock: %s; see dmvx doctor", strerror(errno));
	return other;
}

bool metrics_start_for_run(const char *address, const char *name, struct error *error)
{
	AUTO_FREE char *pid = text_format("%d", getpid());
	AUTO_CLOSE int listener = metrics_listen(address, error);
	AUTO_CLOSE int lifeline = listener < 0 ? -1 : make_lifeline(error);
	AUTO_CLOSE int channel = lifeline < 0 ? -1 : spawn(listener, lifeline, pid, name, error);

	return channel >= 0;
}

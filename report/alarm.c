#include "report/alarm.h"

#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <paths.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/un.h>
#include <syslog.h>

#include "base/cleanup.h"
#include "report/logfile.h"

/* A pipe that polls as writable takes PIPE_BUF bytes at once. The rest is for the prefix. */
#define LINE_TEXT_MAX (PIPE_BUF - 512)

void alarm_print(int terminal, const char *text)
{
	AUTO_FREE char *line =
		text_format("%s: %.*s\n", program_invocation_short_name, LINE_TEXT_MAX, text);
	/* O_NONBLOCK is no option: the program shares this open file and would see it. */
	struct pollfd room = { .fd = terminal, .events = POLLOUT };

	if (poll(&room, 1, 0) == 1 && room.revents & POLLOUT)
		write_whole(terminal, line);
}

/* syslog(3) would wait for a daemon that has stopped reading. */
void alarm_syslog(const char *text)
{
	static const struct sockaddr_un address = { AF_UNIX, _PATH_LOG };
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_DGRAM | SOCK_NONBLOCK | SOCK_CLOEXEC, 0);
	AUTO_FREE char *line =
		text_format("<%d>%s[%d]: %.*s", LOG_DAEMON | LOG_CRIT,
			    program_invocation_short_name, getpid(), LINE_TEXT_MAX, text);

	sendto(fd, line, strlen(line), 0, (const struct sockaddr *)&address, sizeof(address));
}

static void plan_detachment(posix_spawnattr_t *attributes)
{
	sigset_t signals;

	posix_spawnattr_init(attributes);
	posix_spawnattr_setflags(attributes, POSIX_SPAWN_SETSID | POSIX_SPAWN_SETSIGDEF |
						     POSIX_SPAWN_SETSIGMASK);
	sigemptyset(&signals);
	posix_spawnattr_setsigmask(attributes, &signals);
	/* sigfillset() leaves out libc's own two signals, which posix_spawn() would then ignore. */
	memset(&signals, 0xff, sizeof(signals));
	posix_spawnattr_setsigdefault(attributes, &signals);
}

static void plan_files(posix_spawn_file_actions_t *files, int input, const char *directory)
{
	posix_spawn_file_actions_init(files);
	posix_spawn_file_actions_adddup2(files, input, STDIN_FILENO);
	posix_spawn_file_actions_addopen(files, STDOUT_FILENO, _PATH_DEVNULL, O_WRONLY, 0);
	posix_spawn_file_actions_adddup2(files, STDOUT_FILENO, STDERR_FILENO);
	posix_spawn_file_actions_addclosefrom_np(files, STDERR_FILENO + 1);
	if (directory && access(directory, X_OK) == 0)
		posix_spawn_file_actions_addchdir_np(files, directory);
}

/*
 * The command may outlive the run, so it is its own shell that logs a failure. The arguments are
 * the command, the log, and the event's text before and after the status.
 */
static const char supervisor[] = "(eval \"set --; $1\") && exit; status=$?; umask 077; "
				 "printf '%s%d%s\\n' \"$3\" $status \"$4\" >>\"$2\"; exit $status";

/* A free place among the commands that were last started, or NULL if all of them still run. */
static pid_t *find_place(void)
{
	static pid_t started[ALARM_COMMANDS_MAX];

	for (size_t i = 0; i < COUNT_OF(started); i++)
		if (!started[i] || kill(started[i], 0))
			return &started[i];
	return NULL;
}

int alarm_command(const char *command, const char *directory, const char *event,
		  const struct command_failure *if_failed)
{
	/* Unlike a pipe, this holds an event of any size, and needs neither a disk nor a writer. */
	AUTO_CLOSE int input = memfd_create("dmvx-event", MFD_CLOEXEC);
	char *arguments[] = { "sh",
			      "-c",
			      (char *)supervisor,
			      "sh",
			      (char *)command,
			      if_failed->log,
			      if_failed->before,
			      if_failed->after,
			      NULL };
	pid_t *place = find_place();
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;

	if (!place)
		return EBUSY;
	if (input < 0 || !write_whole(input, event) || !write_whole(input, "\n") ||
	    lseek(input, 0, SEEK_SET) < 0)
		return errno;
	plan_files(&files, input, directory);
	plan_detachment(&attributes);
	int failure = posix_spawn(place, _PATH_BSHELL, &files, &attributes, arguments, environ);

	posix_spawnattr_destroy(&attributes);
	posix_spawn_file_actions_destroy(&files);
	return failure;
}

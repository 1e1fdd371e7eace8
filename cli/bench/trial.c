/* One run of a user's server under a user's load. */
#include <errno.h>
#include <fcntl.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <time.h>

#include "base/cleanup.h"
#include "cli/bench/bench.h"

#define PATIENCE_SECONDS 30
#define POLL_US 50000

struct server {
	pid_t pid;
	bool ended;
	int status;
};

static double seconds_now(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

/* What it prints goes to standard error, and it ends if this command is interrupted. */
static pid_t start(char *const command[])
{
	pid_t pid = fork();

	if (pid)
		return pid;
	prctl(PR_SET_PDEATHSIG, SIGTERM);
	dup2(open("/dev/null", O_RDONLY | O_CLOEXEC), STDIN_FILENO);
	dup2(STDERR_FILENO, STDOUT_FILENO);
	execvp(command[0], command);
	complain("cannot run %s: %s", command[0], strerror(errno));
	_exit(STATUS_NOT_FOUND);
}

static bool has_ended(struct server *server)
{
	server->ended = server->ended || waitpid(server->pid, &server->status, WNOHANG) != 0;
	return server->ended;
}

static bool apply_load(const struct bench *bench, bool quiet, double *figure, struct error *error)
{
	AUTO_FREE char *command =
		text_format("%s%s", quiet ? "exec 2>/dev/null; " : "", bench->load);
	double begin = seconds_now();
	FILE *output = popen(command, "re");
	AUTO_FREE char *line = NULL;
	size_t room = 0;

	*figure = 0;
	while (output && getline(&line, &room, output) >= 0) {
		const char *found = bench->rate ? strstr(line, bench->rate) : NULL;

		if (found)
			*figure = strtod(found + strlen(bench->rate), NULL);
	}
	if (!output || pclose(output))
		return fail(error, "the load failed: %s; try it by hand", bench->load);
	if (!bench->rate)
		*figure = 1 / (seconds_now() - begin);
	return *figure > 0 ||
	       fail(error, "the load printed no positive number after \"%s\"; check --rate",
		    bench->rate);
}

/*
 * The first load that succeeds shows that the server is up, and warms it. Those before it are
 * expected to fail, so only the measured one may complain.
 */
static bool measure(const struct bench *bench, struct server *server, double *figure,
		    struct error *error)
{
	double deadline = seconds_now() + PATIENCE_SECONDS;

	do
		usleep(POLL_US);
	while (!has_ended(server) && !apply_load(bench, true, figure, error) &&
	       seconds_now() < deadline);
	return !has_ended(server) && apply_load(bench, false, figure, error);
}

static void stop(struct server *server)
{
	double deadline = seconds_now() + PATIENCE_SECONDS;

	kill(server->pid, SIGTERM);
	while (!has_ended(server)) {
		if (seconds_now() > deadline)
			kill(server->pid, SIGKILL);
		usleep(POLL_US);
	}
}

bool bench_trial(const struct bench *bench, char *const command[], double *figure,
		 struct error *error)
{
	struct server server = { .pid = start(command) };

	if (server.pid < 0)
		return fail(error, "cannot start %s: %s", command[0], strerror(errno));
	bool measured = measure(bench, &server, figure, error), lasted = !has_ended(&server);

	if (lasted)
		stop(&server);
	int status = WIFEXITED(server.status) ? WEXITSTATUS(server.status)
					      : 128 + WTERMSIG(server.status);

	if (command == bench->protected && (status == STATUS_DIVERGED || status == STATUS_LOST))
		return fail(error,
			    "the protected run raised an alarm, with status %d; see dmvx log",
			    status);
	if (!lasted)
		return fail(error,
			    "%s ended by itself, with status %d; it must stay in the foreground",
			    bench->native[0], status);
	return measured;
}

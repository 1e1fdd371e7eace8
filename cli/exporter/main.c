/*
 * dmvx-metrics [PID NAME]: serves --metrics, for the dmvx-run with that pid or else for dmvxd.
 *
 * Whoever can ask a monitor for its status can also detach the run. So for a run there are two
 * processes: the web server, which reads the network and can reach nothing but its source, and the
 * relay, which is that source and reads nothing that the web server sends.
 */
#include <errno.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "cli/exporter/exporter.h"
#include "cli/metrics/protocol.h"
#include "connector/pump/confine.h"

static _Noreturn void refuse(const struct error *error)
{
	dprintf(METRICS_STARTER, "%s", error->text);
	exit(STATUS_CANNOT_START);
}

/* Lets go of all that was the starter's: its files, folder, terminal and privileges. */
static bool stand_apart(bool for_run, struct error *error)
{
	const int kept[] = { METRICS_LISTENER, METRICS_STARTER, for_run ? METRICS_LIFELINE : -1 };
	sigset_t none;

	setsid();
	/* A signal that is sent to dmvx's commands by name must not end their metrics. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGPIPE, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* The program has the same user, and could otherwise trace the relay to detach itself. */
	if (prctl(PR_SET_DUMPABLE, 0) || !keep_descriptors(kept, COUNT_OF(kept)) || chdir("/"))
		return fail(error, "cannot leave its starter: %s", strerror(errno));
	return confine_privileges(error);
}

/* This process goes on as the relay. Returns in the web server with its source, or -1. */
static int split(pid_t launcher, const char *name, struct error *error)
{
	time_t since = time(NULL);
	int ends[2];
	pid_t server = socketpair(AF_UNIX, SOCK_SEQPACKET, 0, ends) ? -1 : fork();

	if (server < 0) {
		fail(error, "cannot start its web server: %s", strerror(errno));
		return -1;
	}
	if (server) {
		keep_descriptors((int[]){ ends[0], METRICS_LIFELINE }, 2);
		relay_serve(ends[0], launcher, name, since);
	}
	close(ends[0]);
	close(METRICS_LIFELINE);
	return ends[1];
}

static bool has_listener(void)
{
	int listens = 0;

	getsockopt(METRICS_LISTENER, SOL_SOCKET, SO_ACCEPTCONN, &listens,
		   &(socklen_t){ sizeof(listens) });
	return listens;
}

int main(int argc, char **argv)
{
	bool for_run = argc == 3;
	int source = METRICS_STARTER;
	struct error error;

	if (!has_listener()) {
		complain("this is a part of dmvx; give --metrics to dmvx-run or dmvxd instead");
		return STATUS_CANNOT_START;
	}
	if (!stand_apart(for_run, &error))
		refuse(&error);
	if (for_run)
		source = split((pid_t)strtol(argv[1], NULL, 10), argv[2], &error);
	if (source < 0 || !http_start(METRICS_LISTENER, source, &error))
		refuse(&error);
	send(METRICS_STARTER, METRICS_READY, strlen(METRICS_READY), 0);
	if (for_run)
		close(METRICS_STARTER);
	http_serve();
	return EXIT_SUCCESS;
}

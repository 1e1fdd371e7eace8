/* dmvxd at work: its keys, its user, and a process for each leader. */
#include "cli/daemon/daemon.h"

#include <errno.h>
#include <grp.h>
#include <pwd.h>
#include <signal.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/signalfd.h>
#include <sys/wait.h>
#include <time.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "cli/metrics/protocol.h"
#include "cli/metrics/start.h"
#include "connector/pump/confine.h"
#include "connector/link/listener.h"
#include "monitor/monitor.h"
#include "report/log.h"

static const struct daemon_options *options;
static struct ev_loop *loop;
static struct listener *listener;
static ev_io signals;
static struct link_key keys[DAEMON_KEYS_MAX];
static struct admission admission = { .keys = keys };
static pid_t runs[DAEMON_RUNS_MAX];
static unsigned run_count;
static ev_io scrapes;
static u64 start_time, runs_started, refusals;

/* All of them or none. */
static bool read_keys(struct error *error)
{
	struct link_key fresh[DAEMON_KEYS_MAX];
	bool good = true;

	for (unsigned i = 0; good && i < options->key_count; i++)
		good = key_read(options->key_files[i], &fresh[i], error);
	if (good) {
		memcpy(keys, fresh, options->key_count * sizeof(*keys));
		admission.key_count = options->key_count;
	}
	explicit_bzero(fresh, sizeof(fresh));
	return good;
}

static void reread_keys(void)
{
	struct error error;

	if (read_keys(&error))
		complain("reread the keys");
	else
		complain("keeping the old keys: %s", error.text);
}

static _Noreturn void follow(struct link *link)
{
	sigset_t none;

	setsid();
	listener_close(listener);
	close(signals.fd);
	ev_loop_destroy(loop);
	explicit_bzero(keys, sizeof(keys));
	/* Signals sent to dmvxd by name reach this process too. */
	signal(SIGHUP, SIG_IGN);
	signal(SIGINT, SIG_IGN);
	signal(SIGTERM, SIG_IGN);
	sigemptyset(&none);
	sigprocmask(SIG_SETMASK, &none, NULL);
	/* Else the monitor could not trace the variant that it forks. */
	prctl(PR_SET_DUMPABLE, 1);
	monitor_follow(link, &options->allowed, options->log_file);
}

static void on_admitted(struct link *link)
{
	pid_t pid = fork();

	if (!pid)
		follow(link);
	if (pid < 0) {
		complain("cannot start a follower for %s: %m", link_name(link));
		refusals++;
	} else {
		runs[run_count++] = pid;
		runs_started++;
	}
	admission.full = run_count == options->max_runs;
	link_free(link);
}

/* At most a line a second, because anyone can cause one. */
static void on_refused(const char *peer, const char *reason)
{
	static ev_tstamp last;

	refusals++;
	if (ev_now(loop) >= last && ev_now(loop) < last + 1)
		return;
	last = ev_now(loop);
	complain("refused %s: %s", peer, reason);
}

/* As a container's first process, dmvxd also inherits children that are not runs. */
static void reap(void)
{
	for (pid_t pid; (pid = waitpid(-1, NULL, WNOHANG)) > 0;)
		for (unsigned i = 0; i < run_count; i++)
			if (runs[i] == pid)
				runs[i] = runs[--run_count];
	admission.full = run_count == options->max_runs;
}

static void on_signal(struct ev_loop *running, ev_io *io, int events)
{
	struct signalfd_siginfo info;

	(void)events;
	while (read(io->fd, &info, sizeof(info)) == sizeof(info)) {
		if (info.ssi_signo == SIGCHLD)
			reap();
		else if (info.ssi_signo == SIGHUP)
			reread_keys();
		else
			ev_break(running, EVBREAK_ALL);
	}
}

/* Not through libev, whose signal state is global and would follow each fork into a monitor. */
static bool watch_signals(struct error *error)
{
	sigset_t set;

	sigemptyset(&set);
	sigaddset(&set, SIGCHLD);
	sigaddset(&set, SIGHUP);
	sigaddset(&set, SIGINT);
	sigaddset(&set, SIGTERM);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGCHLD, SIG_DFL);
	signal(SIGPIPE, SIG_IGN);

	int fd = signalfd(-1, &set, SFD_NONBLOCK | SFD_CLOEXEC);

	if (fd < 0)
		return fail(error, "cannot watch signals: %s", strerror(errno));
	ev_io_init(&signals, on_signal, fd, EV_READ);
	ev_set_priority(&signals, EV_MAXPRI); /* New keys and free places count at once. */
	ev_io_start(loop, &signals);
	return true;
}

static bool become(const char *name, struct error *error)
{
	const struct passwd *user = getpwnam(name);

	if (!user)
		return fail(error, "--user %s: there is no such user", name);

	uid_t uid = user->pw_uid;
	gid_t gid = user->pw_gid;

	if (uid == getuid() && uid == geteuid())
		return true;
	if (initgroups(name, gid) || setresgid(gid, gid, gid) || setresuid(uid, uid, uid))
		return fail(error, "cannot become %s: %s; start dmvxd as root, or leave out --user",
			    name, strerror(errno));
	return true;
}

static bool check_log(struct error *error)
{
	struct log *log = log_open(options->log_file, "", "dmvxd", NULL, error);
	bool good = log != NULL;

	log_close(log);
	return good;
}

static void warn_of_unreadable_keys(void)
{
	for (unsigned i = 0; i < options->key_count; i++)
		if (access(options->key_files[i], R_OK))
			complain("user \"%s\" cannot reread %s on SIGHUP; give its group access",
				 options->user, options->key_files[i]);
}

/* docs/metrics.md lists these too. */
static void write_metrics(FILE *out)
{
	metrics_write_one(out, "daemon_runs", run_count, "Runs that this dmvxd follows now.");
	metrics_write_one(out, "daemon_max_runs", options->max_runs, "The value of --max-runs.");
	metrics_write_one(out, "daemon_started_runs_total", runs_started, "Leaders taken on.");
	metrics_write_one(out, "daemon_refusals_total", refusals, "Leaders turned away.");
	metrics_write_one(out, "daemon_start_time_seconds", start_time,
			  "When dmvxd started, since the epoch.");
}

static void on_scrape(struct ev_loop *running, ev_io *io, int events)
{
	(void)events;
	if (metrics_answer(io->fd, write_metrics))
		return;
	complain("dmvx-metrics has ended; restart dmvxd to have --metrics again");
	ev_io_stop(running, io);
	close(io->fd);
}

static bool serve_metrics(int socket, struct error *error)
{
	int fd = metrics_start(socket, error);

	if (fd < 0)
		return false;
	start_time = (u64)time(NULL);
	ev_io_init(&scrapes, on_scrape, fd, EV_READ);
	ev_io_start(loop, &scrapes);
	return true;
}

/* Ports are bound before the user changes, and dmvx-metrics is started after. */
static bool drop_privileges_and_serve_metrics(struct error *error)
{
	AUTO_CLOSE int socket = options->metrics ? metrics_listen(options->metrics, error) : -1;

	if (options->metrics && socket < 0)
		return false;
	return (!options->user || become(options->user, error)) && confine_daemon(error) &&
	       (!options->metrics || serve_metrics(socket, error));
}

bool daemon_serve(const struct daemon_options *given, struct error *error)
{
	static const struct listener_events events = { on_admitted, on_refused };

	options = given;
	/* An epoll set would go on reporting the sockets that children have taken over. */
	loop = must(ev_loop_new(EVBACKEND_POLL | EVFLAG_NOENV));
	if (!read_keys(error) || !watch_signals(error))
		return false;
	listener = listener_open(loop, options->listen, &admission, &events, error);
	if (!listener || !drop_privileges_and_serve_metrics(error) ||
	    (options->log_file && !check_log(error)))
		return false;
	prctl(PR_SET_DUMPABLE, 0); /* Followers run as the same user, and the keys are here. */
	complain("listening on %s", listener_name(listener));
	if (options->user)
		warn_of_unreadable_keys();
	ev_run(loop, 0);
	listener_close(listener);
	explicit_bzero(keys, sizeof(keys));
	return true;
}

/* Becoming the keeper, undoing that in each generation's first process, and ending. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "base/random.h"
#include "connector/link/tls.h"
#include "keeper/internal.h"

struct keeper keeper;

static struct rlimit inherited_files;
static pid_t own_pid;

/* So that none of ours gets one of those numbers. The program still finds them closed. */
static void reserve_standard_descriptors(void)
{
	int fd;

	do
		fd = open("/dev/null", O_RDWR | O_CLOEXEC);
	while (fd >= 0 && fd <= STDERR_FILENO);
	if (fd >= 0)
		close(fd);
}

static bool set_up(const struct launch *launch, struct error *error)
{
	own_pid = getpid();
	keeper.launch = launch;
	keeper.policy = launch->policy;
	snprintf(keeper.id, sizeof(keeper.id), "%016lx", random_below(UINT64_MAX));
	reserve_standard_descriptors();
	getrlimit(RLIMIT_NOFILE, &inherited_files);
	setrlimit(RLIMIT_NOFILE,
		  &(struct rlimit){ inherited_files.rlim_max, inherited_files.rlim_max });
	/* A daemon's parent ends, and then it becomes our child. */
	if (prctl(PR_SET_CHILD_SUBREAPER, 1) || prctl(PR_SET_DUMPABLE, 0))
		return fail(error,
			    "cannot stay as the program's parent: %m; allow prctl in the sandbox");
	keeper.loop = must(ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK));
	signals_start();
	keeper.log = log_open(launch->log_file, keeper.id, launch->name, launch->on_event, error);
	return keeper.log && tally_start(error) && notify_start(error);
}

void keeper_run(const struct launch *launch)
{
	struct error error;

	if (!set_up(launch, &error)) {
		complain("%s", error.text);
		_exit(STATUS_CANNOT_START);
	}
	/* Each generation's monitor inherits this, while clients wait. */
	if (launch->key_file)
		tls_prepare_client();
	generation_start();
	ev_run(keeper.loop, 0);
	_exit(STATUS_CANNOT_START);
}

/* systemd names the process that its sockets and its watchdog are meant for. */
static void readdress(const char *variable)
{
	AUTO_FREE char *ours = text_format("%d", own_pid), *programs = text_format("%d", getpid());

	if (!strcmp(getenv(variable) ?: "", ours))
		setenv(variable, programs, true);
}

/* Every descriptor of ours closes at the program's exec. */
void keeper_become_program(const struct generation *generation)
{
	struct launch launch = *keeper.launch;

	launch.generation = generation;
	prctl(PR_SET_DUMPABLE, 1);
	setrlimit(RLIMIT_NOFILE, &inherited_files);
	readdress("LISTEN_PID");
	readdress("WATCHDOG_PID");
	notify_set_environment();
	signals_restore();
	monitor_lead(&launch);
}

/* Being undumpable, it leaves no core. PID 1 cannot end by its own signal, and gives a number. */
void keeper_exit(int wait_status)
{
	int number = WTERMSIG(wait_status);
	sigset_t fatal;

	if (keeper.generation > 1 || keeper.monitor)
		log_event(keeper.log, "exit",
			  WIFEXITED(wait_status)
				  ? json_pack("{si}", "status", WEXITSTATUS(wait_status))
				  : json_pack("{si}", "signal", number));
	if (WIFEXITED(wait_status))
		_exit(WEXITSTATUS(wait_status));
	signal(number, SIG_DFL);
	sigemptyset(&fatal);
	sigaddset(&fatal, number);
	raise(number);
	sigprocmask(SIG_UNBLOCK, &fatal, NULL);
	_exit(128 + number);
}

static void on_timer(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)events;
	((void (*)(void))timer->data)();
}

/* It replaces whatever that timer was set to do. */
void keeper_after(ev_timer *timer, double seconds, void (*act)(void))
{
	ev_timer_stop(keeper.loop, timer);
	ev_now_update(keeper.loop);
	ev_timer_init(timer, on_timer, seconds, 0);
	timer->data = (void *)act;
	ev_timer_start(keeper.loop, timer);
}

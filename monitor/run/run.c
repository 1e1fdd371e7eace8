#include "monitor/run/internal.h"

#include <fcntl.h>
#include <linux/openat2.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/cleanup.h"
#include "base/descriptors.h"
#include "monitor/calls/calls.h"
#include "monitor/flow/arrears.h"
#include "monitor/flow/release.h"
#include "monitor/image/cpu.h"
#include "monitor/run/blame.h"
#include "monitor/run/crash.h"
#include "monitor/run/mapped-files.h"
#include "monitor/run/observe.h"
#include "monitor/tasks/waiter.h"
#include "report/backtrace.h"

#define DESCRIPTORS_MIN 256

struct run run;

static void fill_open_hows(struct plan *plan)
{
	static const u64 flags[] = { O_CLOEXEC, O_NONBLOCK, O_NOFOLLOW, O_DIRECTORY };

	_Static_assert(1 << COUNT_OF(flags) == OPEN_HOW_COUNT, "one for each combination");
	for (unsigned i = 0; i < OPEN_HOW_COUNT; i++) {
		plan->open_how[i].resolve = RESOLVE_NO_SYMLINKS;
		for (unsigned bit = 0; bit < COUNT_OF(flags); bit++)
			plan->open_how[i].flags |= i >> bit & 1 ? flags[bit] : 0;
	}
}

static u64 find_pipe_device(void)
{
	struct stat status = { 0 };
	int ends[2];

	if (!pipe2(ends, O_CLOEXEC)) {
		fstat(ends[0], &status);
		close(ends[0]);
		close(ends[1]);
	}
	return status.st_dev;
}

static void log_pinned_count(const char *what)
{
	log_notice(run.log, "%s; this is a bug in dmvx", what);
}

/* All that the filter depends on. The seeds must be there. */
void run_prepare(const struct policy *policy, u32 variant, u64 secret)
{
	count_report = log_pinned_count;
	run.variant = variant;
	run.policy = policy;
	run.window = zone_window(&run.seeds, variant);
	run.plan = must(calloc(1, sizeof(*run.plan)));
	policy_compile(policy, run.plan);
	run.plan->secret = secret;
	run.plan->follower = variant != 0 || run.replayer;
	run.plan->wide_vectors = cpu_has_wide_vectors();
	if (run.plan->opens_anywhere)
		run.plan->pipe_device = find_pipe_device();
	fill_open_hows(run.plan);
}

/* Limits that were meant for the program, which keeps them. Only privilege lifts a hard one. */
static void lift_own_limits(void)
{
	static const enum __rlimit_resource lifted[] = { RLIMIT_NOFILE, RLIMIT_AS, RLIMIT_DATA,
							 RLIMIT_FSIZE };
	struct rlimit limit;

	for (size_t i = 0; i < COUNT_OF(lifted); i++) {
		setrlimit(lifted[i], &(struct rlimit){ RLIM_INFINITY, RLIM_INFINITY });
		getrlimit(lifted[i], &limit);
		limit.rlim_cur = limit.rlim_max;
		setrlimit(lifted[i], &limit);
	}
}

/* Leaves open only the first three descriptors and the one given. */
void run_become_monitor(int kept_fd)
{
	static const int ignored[] = { SIGTERM, SIGINT, SIGHUP, SIGQUIT, SIGPIPE, SIGXFSZ };
	const int kept[] = { STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO, kept_fd };
	sigset_t child;

	keep_descriptors(kept, COUNT_OF(kept));
	setsid();
	prctl(PR_SET_NAME, "dmvx-monitor");
	prctl(PR_SET_DUMPABLE, 0);
	for (size_t i = 0; i < COUNT_OF(ignored); i++)
		signal(ignored[i], SIG_IGN);
	signal(SIGCHLD, SIG_DFL);
	sigemptyset(&child);
	sigaddset(&child, SIGCHLD);
	sigprocmask(SIG_SETMASK, &child, NULL);
	lift_own_limits();
}

/* Short of them, a monitor would fail at some later call, in any of many ways. */
bool run_has_descriptors(struct error *error)
{
	int most = getdtablesize();

	return most >= DESCRIPTORS_MIN ||
	       fail(error,
		    "cannot run, as the hard limit on open files is %d; raise it to at least %d "
		    "with ulimit -n or LimitNOFILE=",
		    most, DESCRIPTORS_MIN);
}

/* So that a pipe's reader sees its end when the program closes it, and a disk can be unmounted. */
void run_forget_terminal(void)
{
	int null = open("/dev/null", O_RDWR);

	for (int fd = 0; fd < 3; fd++)
		dup2(null, fd);
	if (null >= 3)
		close(null);
}

bool run_connect(struct link *const links[], unsigned count, struct error *error)
{
	/* A follower is told the real one before anything depends on it. */
	u32 timeout_ms = run.policy ? run.policy->timeout_ms : 10000;

	run.loop = must(ev_loop_new(EVFLAG_NOENV | EVFLAG_NOSIGMASK));
	fibers_attach(run.loop);
	if (!onlookers_start(timeout_ms, error))
		return false;
	struct connector *connector = connector_start(run.loop, run.role->follower, links, count,
						      timeout_ms, run.role->events, error);

	if (!connector)
		return false;
	peers_start(connector, links, count);
	connector_tell_moves(connector, waiter_wake);
	if (run.recorder)
		peers_overhear(run.recorder->message);
	return true;
}

static void note_call(struct task *task)
{
	observe_call(task);
	mapped_files_note(task);
}

static void group_ends(const struct group *group)
{
	arrears_note_end(group);
	release_forget(group);
	stats_absorb(group);
}

/* Gives each folder what it needs of the run, once the policy, the log and the loop are there. */
bool run_hand_out(struct error *error)
{
	const struct run_role *role = run.role;

	blame_start();
	/* Clients wait while a report is made. */
	if (run.policy->on_divergence == ON_DIVERGENCE_RECOVER)
		backtraces_hurry();
	tasks_start(&(struct tasks_setup){ run.plan, run.window, run.loop, run.log, role->groups,
					   run_decide, group_ends, barrier_before_death,
					   role->keeps_unreaped });
	calls_start(&(struct calls_setup){ run.policy, carry_child, run.allowed, run.follower_exec,
					   run.loop, run.replayer });
	flow_start(&(struct flow_setup){ role->flow, run.plan, run.policy->typed_heap,
					 run.leader_sandboxed, note_call, crash_watch, run.recorder,
					 run.replayer ? run.replayer->resume : NULL });
	release_start(run.plan, run.loop, seed_draw(&run.seeds.common, FOR_VOUCHERS, 0, 0));
	return images_start(&(struct image_setup){ run.policy, run.plan, run.window, run.variant,
						   run.features, role->loader, &run.seeds,
						   run.recorded },
			    error);
}

/* Takes charge of the process that is about to exec the program. */
void run_launch(pid_t pid, pid_t leader_pid)
{
	struct process *root = process_create(pid, NULL);

	root->leader_pid = leader_pid;
	root->image = image_copy(NULL);
	task_create(root, pid, carry_first_task);
	reap_start();
	run_forget_terminal();
	run.launched = true;
}

u64 run_patience_ms(void)
{
	return larger(run.policy ? run.policy->timeout_ms / 10 : 0, 1000);
}

/* dmvx-run starts the monitor beside itself, and becomes the program once it is traced. */
#include <errno.h>
#include <fcntl.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/path.h"
#include "base/random.h"
#include "monitor/peers/keeper.h"
#include "monitor/run/cores.h"
#include "monitor/run/internal.h"
#include "monitor/run/observe.h"
#include "monitor/run/recovery.h"
#include "monitor/run/roll.h"
#include "policy/advice.h"

/* What the program inherits, taken before the monitor changes its own. */
static Dmvx__Hello hello = DMVX__HELLO__INIT;

static size_t count_strings(char *const strings[])
{
	size_t count = 0;

	while (strings[count])
		count++;
	return count;
}

static void describe_start(const struct launch *launch)
{
	struct rlimit stack, files;

	hello.version = PROTOCOL_VERSION;
	hello.rows = ROW_COUNT;
	hello.run = run.id;
	hello.pid = getpid();
	hello.secret = run.plan->secret;
	hello.common_seed = (ProtobufCBinaryData){ SEED_SIZE, run.seeds.common.bytes };
	hello.has_common_seed = true;
	hello.program = (char *)launch->program;
	hello.arguments = (char **)launch->arguments;
	hello.n_arguments = count_strings(launch->arguments);
	hello.environment = environ;
	hello.n_environment = count_strings(environ);
	hello.follower_exec = (char *)launch->follower_exec;
	MESSAGE_SET(&hello, recorded, run.recorded);
	hello.has_wants_seed = hello.wants_seed = launch->recorder != NULL;
	hello.has_arbiter = true;
	hello.arbiter = launch->arbiter;
	hello.directory = getcwd(NULL, 0) ?: "/";
	getrlimit(RLIMIT_STACK, &stack);
	hello.stack_limit = stack.rlim_cur;
	getrlimit(RLIMIT_NOFILE, &files);
	MESSAGE_SET(&hello, descriptor_limit, files.rlim_cur);
	syscall(SYS_rt_sigprocmask, SIG_BLOCK, NULL, &hello.blocked_signals, sizeof(u64));
	for (int number = 1; number < NSIG; number++) {
		struct sigaction action;

		if (!sigaction(number, NULL, &action) && action.sa_handler == SIG_IGN)
			hello.ignored_signals |= SIGNAL_BIT(number);
	}
}

void start_welcomed(unsigned peer, const Dmvx__Welcome *welcome)
{
	if (run.welcomed & 1U << peer) {
		run_lose_peer(peer, "answered the greeting twice");
		return;
	}
	run.welcomed |= 1U << peer;
	hosts_add(welcome);
}

static void greet_followers(void)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;

	/* It fails only if a filter refuses this too. */
	run.sandboxed = prctl(PR_GET_SECCOMP, 0, 0, 0, 0) != SECCOMP_MODE_DISABLED;
	hello.policy = policy_to_text(run.policy);
	MESSAGE_SET(&hello, wants_cores, cores_wanted());
	message.body_case = DMVX__CONTROL__BODY_HELLO;
	message.hello = &hello;
	for (unsigned peer = 0; peer < peers_count(); peer++) {
		hello.variant = peer + 1;
		MESSAGE_SET(&hello, sandboxed,
			    run.sandboxed && strcmp(connector_transport(peers_connector(), peer),
						    "local") != 0);
		peers_send_to(peer, &message);
	}
	hosts_describe_own();
	timeouts_lead();
	while (run.welcomed != peers_live())
		ev_run(run.loop, EVRUN_ONCE);
	hosts_send_common();
}

/* A local follower counts only if there is no other. */
static const char *common_transport(void)
{
	const char *common = "local";

	for (unsigned peer = 0; peer < peers_count(); peer++) {
		const char *own = connector_transport(peers_connector(), peer);

		if (strcmp(own, "local") != 0 && strcmp(own, common) != 0)
			common = strcmp(common, "local") ? "mixed" : own;
	}
	return common;
}

static void log_detours(void)
{
	for (unsigned peer = 0; peer < peers_count(); peer++)
		if (connector_detour(peers_connector(), peer))
			log_notice(run.log, "follower %s %s", peers_name(peer),
				   connector_detour(peers_connector(), peer));
}

static void log_start(const struct launch *launch)
{
	json_t *followers = json_array();

	for (unsigned peer = 0; peer < peers_count(); peer++)
		json_array_append_new(followers, log_text(peers_name(peer)));
	log_event(run.log, "start",
		  json_pack("{so si so so ss ss}", "program", log_text(launch->program), "pid",
			    hello.pid, "followers", followers, "policy",
			    log_text(launch->policy_name ?: "default"), "transport", run.transport,
			    "arbiter", arbiter_name()));
	log_detours();
	hosts_log_notices();
}

/* The monitor leaves the working directory, so it keeps the path from the root. */
static bool begin_output(char **kept, const char *path, bool (*save)(void), const char *option,
			 struct error *error)
{
	*kept = path ? absolute_path(path) : NULL;
	return !path || (**kept == '/' && save()) ||
	       fail(error, "cannot write %s %s: %s", option, path, strerror(errno));
}

static bool open_outputs(const struct launch *launch, struct error *error)
{
	run.log = log_open(launch->log_file, run.id, launch->name, launch->on_event, error);
	run.policy_name = launch->policy_name;
	run.shipped_policy = shipped_advice(launch->program, launch->policy_name);
	return run.log &&
	       (cores_open(launch->cores_directory, error) || recovery_does_without(error)) &&
	       (begin_output(&run.stats_file, launch->stats_file, stats_write, "--stats", error) ||
		recovery_does_without(error)) &&
	       begin_output(&run.observe_file, launch->observe_file, observe_write, "--observe",
			    error);
}

static int watched_channel;

static bool is_abandoned(int channel)
{
	return poll(&(struct pollfd){ .fd = channel }, 1, 0) == 1;
}

static void end_if_abandoned(int number)
{
	int cause = errno;

	(void)number;
	if (is_abandoned(watched_channel))
		_exit(STATUS_CANNOT_START);
	errno = cause;
}

/* The wait for followers can be long, and the signals that stop dmvx-run are ignored here. */
static bool link_unless_abandoned(const struct launch *launch, int channel, struct error *error)
{
	const struct sigaction action = { .sa_handler = end_if_abandoned, .sa_flags = SA_RESTART };

	watched_channel = channel;
	sigaction(SIGIO, &action, NULL);
	fcntl(channel, F_SETOWN, getpid());
	fcntl(channel, F_SETFL, O_ASYNC);
	end_if_abandoned(SIGIO);
	bool linked = roll_call(launch, error);

	fcntl(channel, F_SETFL, 0);
	signal(SIGIO, SIG_DFL);
	return linked;
}

static void seize_program(int channel)
{
	struct error error;

	if (window_build_image(arbiter_is_module(), &error) && bootstrap_seize(hello.pid, &error))
		return;
	/* A signal has ended it, and nothing is wrong with ptrace. */
	if (is_abandoned(channel))
		run_decide(&(struct failure){ .kind = FAILURE_OWN });
	run_abort(STATUS_CANNOT_START, "%s", error.text);
}

static _Noreturn void serve(const struct launch *launch, int channel)
{
	struct error error = { "dmvx-run ended before the program started" };
	pid_t self = getpid();
	char ready;

	/* Out of the way of the first three, which may have been closed. */
	channel = fcntl(channel, F_DUPFD_CLOEXEC, 3);
	run_become_monitor(channel);
	ending_remember_terminal();
	if (launch->generation)
		recovery_meet_keeper(channel);
	if (write(channel, &self, sizeof(self)) < 0 || !run_has_descriptors(&error) ||
	    !open_outputs(launch, &error) || !arbiter_choose(launch->arbiter, &error) ||
	    !link_unless_abandoned(launch, channel, &error) || !run_hand_out(&error))
		run_abort(STATUS_CANNOT_START, "%s", error.text);
	greet_followers();
	run.transport = common_transport();
	if (read(channel, &ready, 1) != 1)
		run_decide(&(struct failure){ .kind = FAILURE_OWN });
	seize_program(channel);
	log_start(launch);
	status_start(launch);
	roll_report_absent();
	recovery_start();
	run_launch(hello.pid, hello.pid);
	ending_watch();
	if (write(channel, &ready, 1) != 1 || chdir("/"))
		run_decide(&(struct failure){ .kind = FAILURE_OWN });
	close(channel);
	ev_run(run.loop, 0);
	_exit(1);
}

/* Through a child that ends at once and raises no SIGCHLD, so that the program has no children. */
static bool start_monitor(const struct launch *launch, const int channel[2])
{
	long between = syscall(SYS_clone, 0, 0, 0, 0, 0);

	if (!between) {
		close(channel[0]);
		if (!fork())
			serve(launch, channel[1]);
		_exit(0);
	}
	close(channel[1]);
	return between > 0 && waitpid((pid_t)between, NULL, __WALL) > 0;
}

/* The monitor closes all that it inherits but its channel, so the keeper's goes through that. */
static bool introduce_keeper(const struct launch *launch, int channel)
{
	return !launch->generation ||
	       letter_send(channel,
			   &(struct letter){ .has_fd = true, .fd = launch->generation->channel });
}

static _Noreturn void give_up(const char *what)
{
	complain("%s: %s", what, strerror(errno));
	_exit(STATUS_CANNOT_START);
}

const struct run_role run_as_leader = {
	.gives_status = true,
	.events = &leader_events,
	.groups = &groups_as_leader,
	.loader = &loader_as_leader,
	.flow = &flow_as_leader,
	.judge = judge_as_leader,
	.log_crash = crash_log_as_leader,
	.keeps_unreaped = ending_keeps_last,
};

void monitor_lead(const struct launch *launch)
{
	struct sock_fprog filter;
	struct error error;
	int channel[2];
	pid_t monitor;
	char ready = 0;

	parent_stay_if_reaper();
	run.role = &run_as_leader;
	run.recorder = launch->recorder;
	run.recorded = launch->recorder != NULL;
	run.generation = launch->generation ? launch->generation->number : 1;
	snprintf(run.id, sizeof(run.id), "%016lx", random_below(UINT64_MAX));
	if (launch->generation)
		snprintf(run.id, sizeof(run.id), "%s", launch->generation->run);
	run.seeds = (struct seeds){ .own = seed_make(), .common = seed_make() };
	run_prepare(launch->policy, 0, random_below(UINT64_MAX));
	describe_start(launch);
	if (socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) ||
	    !introduce_keeper(launch, channel[0]) || !start_monitor(launch, channel))
		give_up("cannot start the monitor");
	if (!filter_build(run.plan, run.window, &filter, &error)) {
		complain("%s", error.text);
		_exit(STATUS_CANNOT_START);
	}
	if (read(channel[0], &monitor, sizeof(monitor)) == sizeof(monitor))
		prctl(PR_SET_PTRACER, monitor, 0, 0, 0);
	/* If the monitor has gone, it has said why. */
	if (send(channel[0], &ready, 1, MSG_NOSIGNAL) != 1 || read(channel[0], &ready, 1) != 1) {
		while (read(channel[0], &ready, 1) > 0)
			;
		_exit(STATUS_CANNOT_START);
	}
	prctl(PR_SET_PTRACER, 0, 0, 0, 0);
	close(channel[0]);
	bootstrap_exec(&filter, launch->program, launch->arguments, environ);
	give_up("cannot install the seccomp filter; allow seccomp, prctl and personality in the "
		"sandbox");
}

/* A follower's monitor waits for the leader's greeting, and starts its variant as its own child. */
#include <errno.h>
#include <fcntl.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/run/cores.h"
#include "monitor/run/internal.h"

/* Too small for a file, and the one value that also keeps the kernel from piping a dump. */
#define NO_CORE 1

static const char *log_path;

/* The process that is to become the variant, until the leader says to begin. */
static struct {
	pid_t pid, leader_pid;
	u64 descriptor_limit;
	int channel;
} waiting = { .channel = -1 };

static char **null_ended(char *const strings[], size_t count)
{
	char **vector = must(calloc(count + 1, sizeof(char *)));

	for (size_t i = 0; i < count; i++)
		vector[i] = strings[i];
	return vector;
}

static void inherit_from_leader(const Dmvx__Hello *hello)
{
	struct rlimit stack;

	for (int number = 1; number < NSIG; number++)
		signal(number, hello->ignored_signals & SIGNAL_BIT(number) ? SIG_IGN : SIG_DFL);
	syscall(SYS_rt_sigprocmask, SIG_SETMASK, &hello->blocked_signals, NULL, sizeof(u64));
	getrlimit(RLIMIT_STACK, &stack);
	stack.rlim_cur = smaller(hello->stack_limit, stack.rlim_max);
	setrlimit(RLIMIT_STACK, &stack);
	setrlimit(RLIMIT_CORE, &(struct rlimit){ NO_CORE, NO_CORE });
	/* Only its loader would notice that the directory is missing here. */
	if (chdir(hello->directory) && chdir("/"))
		_exit(STATUS_CANNOT_START);
}

static _Noreturn void become_variant(const Dmvx__Hello *hello, const struct sock_fprog *filter,
				     int channel)
{
	char ready = 0;

	inherit_from_leader(hello);
	if (bootstrap_confine() && !prctl(PR_SET_DUMPABLE, 1) && write(channel, &ready, 1) == 1 &&
	    read(channel, &ready, 1) == 1 && !close_range(0, ~0U, 0))
		bootstrap_exec(filter, hello->program,
			       null_ended(hello->arguments, hello->n_arguments),
			       null_ended(hello->environment, hello->n_environment));
	_exit(STATUS_CANNOT_START);
}

static bool start_variant(const Dmvx__Hello *hello, struct error *error)
{
	struct sock_fprog filter;
	int channel[2];
	char ready;

	if (!filter_build(run.plan, run.window, &filter, error))
		return false;
	pid_t pid = socketpair(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0, channel) ? -1 : fork();

	if (pid < 0)
		return fail(error, "cannot start a process: %s", strerror(errno));
	close(channel[pid ? 1 : 0]);
	if (!pid)
		become_variant(hello, &filter, channel[1]);
	waiting.pid = pid;
	waiting.leader_pid = hello->pid;
	waiting.descriptor_limit = hello->descriptor_limit;
	waiting.channel = channel[0];
	free(filter.filter);
	return read(channel[0], &ready, 1) == 1 ||
	       fail(error, "cannot drop its variant's privileges; allow capset and Landlock");
}

static bool accept_hello(const Dmvx__Hello *hello, struct error *error)
{
	static struct policy policy;

	if (hello->version != PROTOCOL_VERSION || hello->rows != ROW_COUNT || !hello->variant ||
	    hello->variant > FOLLOWERS_MAX || hello->common_seed.len != SEED_SIZE)
		return fail(error,
			    "runs dmvx " DMVX_VERSION ", which speaks another protocol; install "
			    "the same version on both hosts");
	snprintf(run.id, sizeof(run.id), "%s", hello->run);
	if (log_path &&
	    !(run.log = log_open(log_path, run.id, basename(hello->program), NULL, error)))
		return false;
	if (!policy_from_text(&policy, hello->policy, error))
		return false;
	run.seeds.own = seed_make();
	memcpy(run.seeds.common.bytes, hello->common_seed.data, SEED_SIZE);
	if (run.replayer)
		memcpy(run.seeds.own.bytes, run.replayer->seed, SEED_SIZE);
	run_prepare(&policy, run.replayer ? run.replayer->variant : hello->variant, hello->secret);
	run.follower_exec = hello->follower_exec ? must(strdup(hello->follower_exec)) : NULL;
	run.recorded = hello->recorded;
	run.leader_sandboxed = hello->sandboxed;
	if (hello->wants_cores)
		cores_start_sending();
	connector_set_timeout(peers_connector(), policy.timeout_ms);
	return run_has_descriptors(error) && arbiter_choose(hello->arbiter, error) &&
	       run_hand_out(error) && start_variant(hello, error);
}

void start_greeted(const Dmvx__Hello *hello)
{
	struct error error;

	if (!accept_hello(hello, &error))
		run_abort(STATUS_CANNOT_START, "%s", error.text);
	log_event(run.log, "start",
		  json_pack("{so si so ss}", "program", log_text(hello->program), "pid",
			    waiting.pid, "leader", log_text(peers_name(0)), "arbiter",
			    arbiter_name()));
	timeouts_follow();
	hosts_describe_own();
	hosts_send_own(hello->wants_seed);
}

/* The plan is complete only now. */
void start_begun(const Dmvx__Begin *begin)
{
	struct error error = { "lost its variant at the start" };
	AUTO_CLOSE int channel = take_fd(&waiting.channel);

	if (channel < 0)
		return;
	hosts_adopt(begin);
	if (!window_build_image(arbiter_is_module(), &error) ||
	    !bootstrap_seize(waiting.pid, &error))
		run_abort(STATUS_CANNOT_START, "%s", error.text);
	run_launch(waiting.pid, waiting.leader_pid);
	process_root()->descriptor_limit = waiting.descriptor_limit;
	if (run.replayer)
		run.replayer->start(run.loop);
	if (write(channel, "", 1) != 1)
		run_abort(STATUS_CANNOT_START, "%s", error.text);
}

const struct run_role run_as_follower = {
	.follower = true,
	.events = &follower_events,
	.groups = &groups_as_follower,
	.loader = &loader_as_follower,
	.flow = &flow_as_follower,
	.judge = judge_as_follower,
	.log_crash = crash_log_as_follower,
};

static _Noreturn void follow(struct link *link)
{
	struct error error;

	run_become_monitor(link_descriptor(link));
	run_forget_terminal();
	if (run_connect(&link, 1, &error))
		ev_run(run.loop, 0);
	_exit(1);
}

void monitor_follow(struct link *link, const struct trees *allowed, const char *log_file)
{
	/* A local follower starts as a copy of the leader's monitor. */
	run = (struct run){ .role = &run_as_follower, .allowed = allowed };
	log_path = log_file;
	follow(link);
}

void monitor_replay(struct link *link, const struct replayer *replayer)
{
	run = (struct run){ .role = &run_as_follower, .replayer = replayer };
	follow(link);
}

/* dmvx-run's command line. */
#include <string.h>

#include "base/cleanup.h"
#include "base/size.h"
#include "cli/metrics/start.h"
#include "cli/options.h"
#include "cli/run/run.h"
#include "policy/duration.h"
#include "policy/load.h"
#include "recorder/recorder.h"

static const char help[] =
	"Usage: dmvx-run [OPTION]... [--] PROGRAM [ARG]...\n"
	"Run PROGRAM as several variants, and stop it if they diverge.\n"
	"\n"
	"  --follower HOST[:PORT]|local  once per follower; default: one local follower\n"
	"  --key FILE                    the link's shared key, for remote followers\n"
	"  --wait-follower DURATION      keep trying this long at start: 500ms, 10s, 2m\n"
	"  --follower-exec PATH          followers run this build in place of PROGRAM\n"
	"  --policy FILE|NAME            a policy file, or a name from \"dmvx policy list\"\n"
	"  --set SECTION.KEY=VALUE       override one policy setting; repeatable\n"
	"  --transport auto|tcp|rdma     what carries the link\n"
	"  --arbiter auto|seccomp|kmod   what sends calls to the fast path\n"
	"  --name NAME                   the name in the log; default: the program's\n"
	"  --log FILE                    append events here; default: $LOGS_DIRECTORY,\n"
	"                                else your state directory\n"
	"  --on-event COMMAND            run for each alarm, recovery or failed start,\n"
	"                                with the event on standard input\n"
	"  --cores DIR                   make DIR, and leave each variant's core there at\n"
	"                                a divergence or a crash\n"
	"  --record FILE                 record the run for \"dmvx replay\"; the file holds\n"
	"                                every secret of the program\n"
	"  --record-limit SIZE           end the recording at this size; default: 10GiB\n"
	"  --metrics HOST:PORT           serve Prometheus metrics at /metrics there\n"
	"  --stats FILE                  write counters as JSON at exit\n"
	"  --observe FILE                write the calls and directories that the monitor\n"
	"                                saw, as JSON at exit; for \"dmvx policy learn\"\n"
	"  --help, --version\n"
	"\n"
	"The exit status is the program's own, or:\n"
	"   86  the variants diverged; see \"dmvx log show\"\n"
	"   87  a follower or the link was lost\n"
	"  125  dmvx could not start\n"
	"  126  PROGRAM cannot be run\n"
	"  127  PROGRAM was not found";

/* Indexes into options[]. */
enum option_index {
	FOLLOWER,
	KEY,
	WAIT_FOLLOWER,
	FOLLOWER_EXEC,
	POLICY,
	SET,
	TRANSPORT,
	ARBITER,
	NAME,
	LOG,
	ON_EVENT,
	CORES,
	RECORD,
	RECORD_LIMIT,
	METRICS,
	STATS,
	OBSERVE,
	HELP,
	VERSION,
	OPTION_COUNT,
};

/* Each has a value of its own, or getopt would take an ambiguous prefix for its first match. */
#define OPTION(index, name, argument) [index] = { name, argument, NULL, OPTION_BASE + index }

static const struct option options[OPTION_COUNT + 1] = {
	OPTION(FOLLOWER, "follower", required_argument),
	OPTION(KEY, "key", required_argument),
	OPTION(WAIT_FOLLOWER, "wait-follower", required_argument),
	OPTION(FOLLOWER_EXEC, "follower-exec", required_argument),
	OPTION(POLICY, "policy", required_argument),
	OPTION(SET, "set", required_argument),
	OPTION(TRANSPORT, "transport", required_argument),
	OPTION(ARBITER, "arbiter", required_argument),
	OPTION(NAME, "name", required_argument),
	OPTION(LOG, "log", required_argument),
	OPTION(ON_EVENT, "on-event", required_argument),
	OPTION(CORES, "cores", required_argument),
	OPTION(RECORD, "record", required_argument),
	OPTION(RECORD_LIMIT, "record-limit", required_argument),
	OPTION(METRICS, "metrics", required_argument),
	OPTION(STATS, "stats", required_argument),
	OPTION(OBSERVE, "observe", required_argument),
	OPTION(HELP, "help", no_argument),
	OPTION(VERSION, "version", no_argument),
};

struct given {
	const char *value[OPTION_COUNT]; /* The last one of each option. */
	const char **settings;		 /* They wait for the policy, wherever --policy stands. */
	unsigned setting_count;
};

static bool take_option(int index, struct given *given, struct launch *launch, struct error *error)
{
	if (index == HELP || index == VERSION)
		options_show(index == HELP ? help : "dmvx-run " DMVX_VERSION);
	if (!*optarg)
		return fail(error, "--%s needs a value; see dmvx-run --help", options[index].name);
	if (index == POLICY && given->value[POLICY])
		return fail(error, "--policy is given twice; combine policies with \"include\"");
	if (index == FOLLOWER && launch->follower_count == FOLLOWERS_MAX)
		return fail(error, "too many followers; the limit is %d", FOLLOWERS_MAX);
	if (index == FOLLOWER)
		launch->followers[launch->follower_count++] = optarg;
	if (index == SET)
		given->settings[given->setting_count++] = optarg;
	given->value[index] = optarg;
	return true;
}

static bool take_options(int argc, char **argv, struct given *given, struct launch *launch,
			 struct error *error)
{
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, "+:h", options, NULL);

		if (found == -1)
			return optind < argc ||
			       fail(error, "no program given; see dmvx-run --help");
		if (found == ':' || found == '?')
			return options_refuse(found, word, "dmvx-run", options, error);
		if (!take_option(found == 'h' ? HELP : found - OPTION_BASE, given, launch, error))
			return false;
	}
}

static bool choose_arbiter(const char *name, struct launch *launch, struct error *error)
{
	if (!strcmp(name, "auto"))
		launch->arbiter = DMVX__ARBITER__AUTO;
	else if (!strcmp(name, "seccomp"))
		launch->arbiter = DMVX__ARBITER__SECCOMP;
	else if (!strcmp(name, "kmod"))
		launch->arbiter = DMVX__ARBITER__KMOD;
	else
		return fail(error, "unknown arbiter \"%.80s\"; use auto, seccomp or kmod", name);
	return true;
}

unsigned run_remote_followers(const struct launch *launch)
{
	unsigned count = 0;

	for (unsigned i = 0; i < launch->follower_count; i++)
		count += strcmp(launch->followers[i], "local") != 0;
	return count;
}

static bool choose_transport(const char *name, struct launch *launch, struct error *error)
{
	if (!strcmp(name, "auto"))
		launch->transport = TRANSPORT_AUTO;
	else if (!strcmp(name, "tcp"))
		launch->transport = TRANSPORT_TCP;
	else if (!strcmp(name, "rdma"))
		launch->transport = TRANSPORT_RDMA;
	else
		return fail(error, "unknown transport \"%.80s\"; use auto, tcp or rdma", name);
	return run_remote_followers(launch) || launch->transport != TRANSPORT_RDMA ||
	       fail(error,
		    "--transport rdma needs a follower on another host; add --follower HOST");
}

static bool check_followers(const struct launch *launch, struct error *error)
{
	for (unsigned i = 0; i < launch->follower_count; i++)
		if (strcmp(launch->followers[i], "local") != 0 && !launch->key_file)
			return fail(error,
				    "follower %.300s needs --key FILE; \"dmvx keygen\" makes a key",
				    launch->followers[i]);
	if (launch->follower_exec && launch->follower_exec[0] != '/')
		return fail(error, "--follower-exec needs an absolute path, not \"%.300s\"",
			    launch->follower_exec);
	return true;
}

static bool fill_launch(const struct given *given, struct launch *launch, struct error *error)
{
	const char *wait = given->value[WAIT_FOLLOWER];

	if (!launch->follower_count)
		launch->followers[launch->follower_count++] = "local";
	launch->name = given->value[NAME] ? given->value[NAME] : basename(launch->arguments[0]);
	launch->key_file = given->value[KEY];
	launch->follower_exec = given->value[FOLLOWER_EXEC];
	launch->policy_name = given->value[POLICY];
	launch->log_file = given->value[LOG];
	launch->on_event = given->value[ON_EVENT];
	launch->cores_directory = given->value[CORES];
	launch->record_file = given->value[RECORD];
	launch->stats_file = given->value[STATS];
	launch->observe_file = given->value[OBSERVE];
	if (wait && !duration_parse(wait, &launch->wait_follower_ms, error))
		return fail(error, "--wait-follower: %s", error->text);
	return choose_transport(given->value[TRANSPORT] ?: "auto", launch, error) &&
	       choose_arbiter(given->value[ARBITER] ?: "auto", launch, error) &&
	       check_followers(launch, error);
}

static bool fill_policy(const struct given *given, struct policy *policy, struct error *error)
{
	struct policy_errors errors = { 0 };

	policy_defaults(policy);
	if (given->value[POLICY])
		policy_load(policy, given->value[POLICY], &errors);
	for (unsigned i = 0; i < given->setting_count; i++)
		policy_set(policy, given->settings[i], &errors);
	if (given->value[FOLLOWER_EXEC])
		policy->any_builds = true;
	return !errors.count || fail(error, "%s", errors.first.text);
}

static bool fill_record(const struct given *given, struct run_extras *extras, struct error *error)
{
	const char *limit = given->value[RECORD_LIMIT];

	extras->record_limit = RECORD_LIMIT_DEFAULT;
	if (limit && !given->value[RECORD])
		return fail(error, "--record-limit is of no use without --record FILE");
	if (limit && !size_parse(limit, &extras->record_limit, error))
		return fail(error, "--record-limit: %s", error->text);
	return extras->record_limit >= RECORD_LIMIT_MIN ||
	       fail(error, "--record-limit %.80s leaves no room; give at least %luKiB", limit,
		    RECORD_LIMIT_MIN / KIB);
}

static bool fill_extras(const struct given *given, struct run_extras *extras, struct error *error)
{
	extras->metrics = given->value[METRICS];
	extras->unused_key = given->value[KEY] && !given->value[FOLLOWER];
	return (!extras->metrics || metrics_check_address(extras->metrics, error)) &&
	       fill_record(given, extras, error);
}

void run_warn(const struct run_extras *extras)
{
	if (extras->unused_key)
		complain("warning: --key is not used without --follower, so the follower runs on "
			 "this host; add --follower HOST, or leave out --key");
}

bool run_parse(int argc, char **argv, struct launch *launch, struct run_extras *extras,
	       struct policy *policy, struct error *error)
{
	AUTO_FREE const char **settings = must(calloc((size_t)argc + 1, sizeof(*settings)));
	struct given given = { .settings = settings };

	if (!take_options(argc, argv, &given, launch, error))
		return false;
	launch->arguments = argv + optind;
	launch->policy = policy;
	return fill_launch(&given, launch, error) && fill_extras(&given, extras, error) &&
	       fill_policy(&given, policy, error);
}

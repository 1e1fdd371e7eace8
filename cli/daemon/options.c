/* dmvxd's command line. */
#include <stdlib.h>

#include "cli/daemon/daemon.h"
#include "cli/options.h"
#include "policy/allow.h"

#define SEE_HELP "; see dmvxd --help"

static const char help[] =
	"Usage: dmvxd --listen ADDR[:PORT] --key FILE... --allow PATH... [OPTION]...\n"
	"Start followers on this host for leaders that have a key.\n"
	"\n"
	"  --listen ADDR[:PORT]  0.0.0.0, [::1]:7447; default port 7447, 0 for a free one\n"
	"  --key FILE            a key from \"dmvx keygen\"; repeatable\n"
	"  --allow PATH          a program, or a tree of them, that may run; repeatable\n"
	"  --user NAME           become this user after binding the port\n"
	"  --log FILE            append the followers' events here\n"
	"  --max-runs N          refuse leaders beyond this many at once; default 256\n"
	"  --metrics HOST:PORT   serve Prometheus metrics at /metrics there\n"
	"  --help, --version\n"
	"\n"
	"SIGHUP rereads the keys. Neither that nor a restart disturbs running followers.\n"
	"The exit status is 0 after SIGTERM or SIGINT, and 125 if dmvxd could not start.";

enum {
	LISTEN = OPTION_BASE,
	KEY,
	ALLOW,
	USER,
	LOG,
	MAX_RUNS,
	METRICS,
	HELP,
	VERSION
};

static const struct option known[] = {
	{ "listen", required_argument, NULL, LISTEN },
	{ "key", required_argument, NULL, KEY },
	{ "allow", required_argument, NULL, ALLOW },
	{ "user", required_argument, NULL, USER },
	{ "log", required_argument, NULL, LOG },
	{ "max-runs", required_argument, NULL, MAX_RUNS },
	{ "metrics", required_argument, NULL, METRICS },
	{ "help", no_argument, NULL, HELP },
	{ "version", no_argument, NULL, VERSION },
	{ 0 },
};

static bool take_once(const char **slot, const char *name, struct error *error)
{
	if (*slot)
		return fail(error, "--%s is given twice", name);
	*slot = optarg;
	return true;
}

static bool take_max_runs(struct daemon_options *options, struct error *error)
{
	char *end;
	unsigned long count = strtoul(optarg, &end, 10);

	if (*end || !count || count > DAEMON_RUNS_MAX)
		return fail(error, "--max-runs takes a number from 1 to %d", DAEMON_RUNS_MAX);
	options->max_runs = (unsigned)count;
	return true;
}

static bool take_value(int option, struct daemon_options *options, struct error *error)
{
	const char *name = known[option - LISTEN].name;

	if (!*optarg)
		return fail(error, "--%s needs a value" SEE_HELP, name);
	switch (option) {
	case LISTEN:
		return take_once(&options->listen, name, error);
	case USER:
		return take_once(&options->user, name, error);
	case LOG:
		return take_once(&options->log_file, name, error);
	case METRICS:
		return take_once(&options->metrics, name, error);
	case ALLOW:
		return allow_add(&options->allowed, optarg, error);
	case MAX_RUNS:
		return take_max_runs(options, error);
	default:
		if (options->key_count == DAEMON_KEYS_MAX)
			return fail(error, "too many keys; the limit is %d", DAEMON_KEYS_MAX);
		options->key_files[options->key_count++] = optarg;
		return true;
	}
}

static bool check_complete(const struct daemon_options *options, const char *extra,
			   struct error *error)
{
	if (extra)
		return fail(error, "unexpected \"%.300s\"; repeat --key or --allow before each one",
			    extra);
	if (!options->listen)
		return fail(error, "--listen ADDR[:PORT] is needed" SEE_HELP);
	if (!options->key_count)
		return fail(error, "--key FILE is needed; \"dmvx keygen\" makes a key");
	if (!options->allowed.paths[0])
		return fail(error, "--allow PATH is needed, to name the programs that may run");
	return true;
}

bool daemon_parse(int argc, char **argv, struct daemon_options *options, struct error *error)
{
	options->max_runs = DAEMON_RUNS_DEFAULT;
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, "+:h", known, NULL);

		if (found == -1)
			return check_complete(options, argv[optind], error);
		if (found == 'h' || found == HELP || found == VERSION)
			options_show(found == VERSION ? "dmvxd " DMVX_VERSION : help);
		if (found == ':' || found == '?')
			return options_refuse(found, word, "dmvxd", known, error);
		if (!take_value(found, options, error))
			return false;
	}
}

/* dmvx replay: its command line, and starting gdb. */
#include "replay/replay.h"

#include <limits.h>
#include <spawn.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/commands.h"
#include "cli/options.h"

static const char help[] =
	"Usage: dmvx replay FILE [OPTION]... [--gdb [-- GDB-OPTION...]]\n"
	"Run a recording from dmvx-run --record again, with no effect on this host.\n"
	"\n"
	"  --variant N           in that variant's layout; 0 is the leader. Default: the\n"
	"                        follower that differed, or else the first\n"
	"  --until ID            stop just before the input that this report blames\n"
	"  --follower-exec PATH  run this build in place of the program\n"
	"  --gdb                 under gdb, stopped at the program's start or at --until\n"
	"  --pid PID             debug the process that had this id in the leader. Default:\n"
	"                        the one that diverged or crashed, or else the first\n"
	"\n"
	"The exit status is the run's own, which is 86 after a divergence, or 125 if the\n"
	"recording cannot be replayed to its end.";

enum {
	FILE_NAME = 1, /* What getopt returns for a word that is no option. */
	VARIANT = OPTION_BASE,
	UNTIL,
	FOLLOWER_EXEC,
	GDB,
	PID,
	HELP,
};

static const struct option options[] = {
	{ "variant", required_argument, NULL, VARIANT },
	{ "until", required_argument, NULL, UNTIL },
	{ "follower-exec", required_argument, NULL, FOLLOWER_EXEC },
	{ "gdb", no_argument, NULL, GDB },
	{ "pid", required_argument, NULL, PID },
	{ "help", no_argument, NULL, HELP },
	{ 0 },
};

static char **gdb_options;
static size_t gdb_option_count;

static int start_gdb(const char *socket)
{
	AUTO_FREE char *shims = home_path("lib/dmvx");
	AUTO_FREE char *search = text_format("--init-eval-command=set solib-search-path %s", shims);
	AUTO_FREE char *target = text_format("--eval-command=target remote %s", socket);
	char *const own[] = {
		"gdb",
		"--quiet",
		"--init-eval-command=set sysroot /",
		"--init-eval-command=set debuginfod enabled off",
		"--init-eval-command=set remotetimeout 600",
		"--init-eval-command=set breakpoint pending on",
		strcmp(DMVX_ISA, "aarch64") ? "--init-eval-command=set can-use-hw-watchpoints 1"
					    : "--init-eval-command=set can-use-hw-watchpoints 0",
		search,
		target,
	};
	AUTO_FREE char **words = must(calloc(COUNT_OF(own) + gdb_option_count + 1, sizeof(char *)));
	pid_t pid;

	memcpy(mempcpy(words, own, sizeof(own)), gdb_options, gdb_option_count * sizeof(char *));
	int cause = posix_spawnp(&pid, "gdb", NULL, NULL, words, environ);

	if (cause)
		complain("cannot start gdb: %s; install it, or put it in PATH", strerror(cause));
	return cause ? -1 : pid;
}

static bool parse_number(const char *option, int *number, struct error *error)
{
	char *end;
	long value = strtol(optarg, &end, 10);

	*number = (int)value;
	return (*optarg >= '0' && *optarg <= '9' && !*end && value <= INT_MAX) ||
	       fail(error, "%s needs a number, not \"%.80s\"", option, optarg);
}

static bool take_option(int found, struct replay_request *request, struct error *error)
{
	switch (found) {
	case VARIANT:
		return parse_number("--variant", &request->variant, error);
	case PID:
		return parse_number("--pid", &request->pid, error);
	case UNTIL:
		request->until = optarg;
		return true;
	case FOLLOWER_EXEC:
		request->follower_exec = absolute_path(optarg);
		return true;
	case GDB:
		request->start_debugger = start_gdb;
		return true;
	case FILE_NAME:
		if (request->path)
			return fail(error,
				    "replay takes one FILE; options for gdb go after \"--\"");
		request->path = optarg;
		return true;
	default:
		options_show(help);
	}
}

static bool parse(int argc, char **argv, struct replay_request *request, struct error *error)
{
	for (;;) {
		const char *word = argv[optind];
		int found = getopt_long(argc, argv, "-:h", options, NULL);

		if (found == -1)
			break;
		if (found == ':' || found == '?')
			return options_refuse(found, word, "dmvx replay", options, error);
		if (!take_option(found, request, error))
			return false;
	}
	if (!request->path && optind < argc)
		request->path = argv[optind++];
	gdb_options = argv + optind;
	gdb_option_count = (size_t)(argc - optind);
	if (!request->path)
		return fail(error, "no recording given; see dmvx replay --help");
	if (request->pid && request->until)
		return fail(error, "--until chooses the process itself; leave out --pid");
	return request->start_debugger || (!gdb_option_count && !request->pid) ||
	       fail(error, "%s of no use without --gdb",
		    request->pid ? "--pid is" : "the words after \"--\" are");
}

int command_replay(int argc, char **argv)
{
	struct replay_request request = { .variant = ANY_VARIANT };
	struct error error;

	if (parse(argc, argv, &request, &error))
		return replay_run(&request);
	complain("%s", error.text);
	return EXIT_USAGE;
}

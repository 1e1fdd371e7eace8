/* dmvx status, and the commands that act on one run: detach, restart and unban. */
#include "cli/status/status.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "cli/options.h"
#include "monitor/status.h"
#include "policy/prefixes.h"

#define RESTART_POLL_US 20000

static const char status_help[] =
	"Usage: dmvx status [--json|--prometheus] [NAME]\n"
	"List your runs, or as root everyone's. NAME is a run's --name or its id.\n"
	"\n"
	"  --json        print one JSON object, with each run's counters\n"
	"  --prometheus  print metrics in Prometheus's text format\n"
	"  --help, --version\n"
	"\n"
	"A run is protected while all its followers are live, degraded while some are, and\n"
	"otherwise unprotected. It is silent while a follower has not been heard from for 2 s,\n"
	"and recovering while its program waits to be started again. The exit status is 1 if a\n"
	"run is not protected or does not answer, or if none has that NAME.";

static const char detach_help[] =
	"Usage: dmvx detach NAME\n"
	"End a run's followers, and let its program go on unprotected until it is restarted.\n"
	"\n"
	"NAME is a run's --name, or its id from \"dmvx status\".";

static const char restart_help[] =
	"Usage: dmvx restart NAME\n"
	"Stop a run's program with failure.stop-signal, and start it again with all its "
	"followers.\n"
	"Its listeners are kept, so clients wait. The command returns once the program has them "
	"back.\n"
	"\n"
	"The run needs failure.on-divergence or failure.on-follower-loss = recover.\n"
	"NAME is a run's --name, or its id from \"dmvx status\".";

static const char unban_help[] =
	"Usage: dmvx unban NAME [ADDRESS]\n"
	"Lift a run's ban on ADDRESS, which may be a prefix, or else all its bans.\n"
	"\n"
	"NAME is a run's --name, or its id from \"dmvx status\", which also lists the bans.";

/* Returns the exit status, or -1 to go on with the words from optind. */
static int parse(int argc, char **argv, const struct option *options, const char *help)
{
	optind = opterr = 0;
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		if (option == 'h') {
			puts(help);
			return EXIT_SUCCESS;
		}
		if (option == '?') {
			options_complain_of_unknown(argv);
			return EXIT_USAGE;
		}
	}
	return -1;
}

static bool has_any(const json_t *runs, const char *name)
{
	if (!json_array_size(runs))
		complain("no run that you may see is named \"%s\"; dmvx status lists them", name);
	return json_array_size(runs);
}

static bool all_protected(const json_t *runs)
{
	for (size_t i = 0; i < json_array_size(runs); i++)
		if (!field_is(json_array_get(runs, i), "state", "protected"))
			return false;
	return true;
}

static void print_json(const json_t *runs)
{
	json_t *all = must(json_pack("{si sO}", "version", STATUS_VERSION, "runs", runs));

	event_print_json(all);
	json_decref(all);
}

static void print_metrics(const json_t *runs)
{
	status_write_metrics(stdout, runs);
}

static bool show(const char *name, void (*print)(const json_t *runs))
{
	json_t *runs = must(json_array());
	bool good =
		status_collect(runs, name) && (!name || has_any(runs, name)) && all_protected(runs);

	if (good || json_array_size(runs) || print != status_print_table)
		print(runs);
	json_decref(runs);
	return good;
}

int command_status(int argc, char **argv)
{
	int json = false, metrics = false;
	const struct option options[] = {
		{ "json", no_argument, &json, true },
		{ "prometheus", no_argument, &metrics, true },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	int status = parse(argc, argv, options, status_help);

	if (status >= 0)
		return status;
	if (argc - optind > 1 || (json && metrics)) {
		complain("status takes at most one format and one NAME; see dmvx status --help");
		return EXIT_USAGE;
	}
	if (json)
		return show(argv[optind], print_json) ? EXIT_SUCCESS : EXIT_FAILURE;
	return show(argv[optind], metrics ? print_metrics : status_print_table) ? EXIT_SUCCESS
										: EXIT_FAILURE;
}

/* NULL, after saying why, unless just one has the name. */
static json_t *find_only(const char *name)
{
	json_t *runs = must(json_array()), *run = NULL;

	/* One run that does not answer must not keep another from being found. */
	status_collect(runs, name);
	if (json_array_size(runs) == 1)
		run = json_incref(json_array_get(runs, 0));
	else if (has_any(runs, name))
		complain("%zu runs are named \"%s\"; give one's id from dmvx status",
			 json_array_size(runs), name);
	json_decref(runs);
	return run;
}

/* A command that takes a run's name, and perhaps one more word. */
static int act_on_run(int argc, char **argv, const char *help, const char *other_word,
		      bool (*act)(const json_t *run, const char *word))
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int status = parse(argc, argv, options, help);

	if (status >= 0)
		return status;
	if (argc == optind || argc - optind > (other_word ? 2 : 1)) {
		complain("%s takes one NAME%s%s; see dmvx %s --help", argv[0],
			 other_word ? " and at most one " : "", other_word ?: "", argv[0]);
		return EXIT_USAGE;
	}
	json_t *run = find_only(argv[optind]);

	status = run && act(run, argv[optind + 1]) ? EXIT_SUCCESS : EXIT_FAILURE;
	json_decref(run);
	return status;
}

static bool detach(const json_t *run, const char *word)
{
	(void)word;
	return status_request(run, STATUS_REQUEST_DETACH);
}

int command_detach(int argc, char **argv)
{
	return act_on_run(argc, argv, detach_help, NULL, detach);
}

/* The run's own time limits bound this wait. NULL if it has ended. */
static json_t *await_restart(const json_t *run)
{
	json_t *state;

	while ((state = status_refresh(run)) &&
	       json_is_true(json_object_get(state, "restarting"))) {
		json_decref(state);
		usleep(RESTART_POLL_US);
	}
	return state;
}

static bool restart(const json_t *run, const char *word)
{
	(void)word;
	if (!status_request(run, STATUS_REQUEST_RESTART))
		return false;
	json_t *state = await_restart(run);
	AUTO_FREE char *id = field_text(run, "run"),
		       *refusal = field_text(state, "restart_refused");
	bool done = state && !*refusal;

	if (!done)
		complain("run %s %s", id, state ? refusal : "did not start again; see dmvx log");
	json_decref(state);
	return done;
}

int command_restart(int argc, char **argv)
{
	return act_on_run(argc, argv, restart_help, NULL, restart);
}

static bool unban(const json_t *run, const char *address)
{
	AUTO_FREE char *request = text_format(STATUS_REQUEST_UNBAN "%s", address ?: "");
	struct prefix prefix;
	struct error error;

	if (!address || prefix_parse(address, &prefix, &error))
		return status_request(run, request);
	complain("%s", error.text);
	return false;
}

int command_unban(int argc, char **argv)
{
	return act_on_run(argc, argv, unban_help, "ADDRESS", unban);
}

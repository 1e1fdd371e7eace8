/* dmvx status and dmvx detach. */
#include "cli/status/status.h"

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "cli/options.h"
#include "monitor/status.h"

static const char status_help[] =
	"Usage: dmvx status [--json|--prometheus] [NAME]\n"
	"List your runs, or as root everyone's. NAME is a run's --name or its id.\n"
	"\n"
	"  --json        print one JSON object, with each run's counters\n"
	"  --prometheus  print metrics in Prometheus's text format\n"
	"  --help, --version\n"
	"\n"
	"A run is protected while all its followers are live, degraded while some are, and\n"
	"otherwise unprotected. The exit status is 1 if a run is not protected or does not\n"
	"answer, or if none has that NAME.";

static const char detach_help[] =
	"Usage: dmvx detach NAME\n"
	"End a run's followers, and let its program go on unprotected until it is restarted.\n"
	"\n"
	"NAME is a run's --name, or its id from \"dmvx status\".";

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

static bool detach_only(const json_t *runs, const char *name)
{
	if (json_array_size(runs) == 1)
		return status_detach(json_array_get(runs, 0));
	if (has_any(runs, name))
		complain("%zu runs are named \"%s\"; give one's id from dmvx status",
			 json_array_size(runs), name);
	return false;
}

int command_detach(int argc, char **argv)
{
	static const struct option options[] = { { "help", no_argument, NULL, 'h' }, { 0 } };
	int status = parse(argc, argv, options, detach_help);

	if (status >= 0)
		return status;
	if (argc - optind != 1) {
		complain("detach takes one NAME; see dmvx detach --help");
		return EXIT_USAGE;
	}
	json_t *runs = must(json_array());

	/* One run that does not answer must not keep another from being detached. */
	status_collect(runs, argv[optind]);
	status = detach_only(runs, argv[optind]) ? EXIT_SUCCESS : EXIT_FAILURE;
	json_decref(runs);
	return status;
}

/* dmvx log: lists, shows and exports events. */
#include <string.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"
#include "cli/options.h"
#include "report/logfile.h"

#define SEE_HELP "; see dmvx log --help"
#define CANDIDATES_MAX 10

static const char help[] =
	"Usage: dmvx log [--all] [--json] [FILE]\n"
	"       dmvx log show [--json] [ID] [FILE]\n"
	"       dmvx log export --redact [FILE]\n"
	"\n"
	"Lists the events in a log, shows one divergence or crash in full (by default the latest\n"
	"divergence), or prints a copy without program data, for a bug report.\n"
	"\n"
	"  --all      list every repeat of an alarm, rather than count them at the end\n"
	"  --json     print events as JSON, one a line\n"
	"  --redact   keep only the fields that hold no program data\n"
	"  --help     print this help\n"
	"  --version  print the version\n"
	"\n"
	"ID may be cut short, as long as only one divergence's id starts that way.\n"
	"FILE may be compressed with gzip.\n"
	"It defaults to dmvx.jsonl in $LOGS_DIRECTORY, else in $XDG_STATE_HOME/dmvx, else in\n"
	"~/.local/state/dmvx.\n";

struct request {
	enum {
		LIST,
		SHOW,
		EXPORT
	} action;
	int all, json, redact, help;
	const char *id, *file;
	json_t *found;
	json_t *candidates; /* Its keys are the ids that start with "id": one more than are named.
			     */
};

static bool parse_options(struct request *request, int argc, char **argv)
{
	const struct option options[] = {
		{ "all", no_argument, &request->all, true },
		{ "json", no_argument, &request->json, true },
		{ "redact", no_argument, &request->redact, true },
		{ "help", no_argument, &request->help, true },
		{ 0 },
	};

	optind = opterr = 0;
	for (int option; (option = getopt_long(argc, argv, "h", options, NULL)) != -1;) {
		request->help |= option == 'h';
		if (option == '?') {
			options_complain_of_unknown(argv);
			return false;
		}
	}
	return true;
}

static bool is_id(const char *word)
{
	return !word[strspn(word, "0123456789abcdef")] && access(word, F_OK) != 0;
}

static bool parse_words(struct request *request, char **word)
{
	if (*word && strcmp(*word, "show") == 0)
		request->action = SHOW;
	else if (*word && strcmp(*word, "export") == 0)
		request->action = EXPORT;
	word += request->action != LIST;
	if (request->action == SHOW && *word && (word[1] || is_id(*word)))
		request->id = *word++;
	if (*word)
		request->file = *word++;
	if (*word)
		complain("unexpected argument %s" SEE_HELP, *word);
	else if (request->redact != (request->action == EXPORT))
		complain("export and --redact go together" SEE_HELP);
	else
		return true;
	return false;
}

/* The latest match is kept, but a whole id wins over one that only starts with it. */
static void consider(struct request *request, json_t *event)
{
	AUTO_FREE char *id = field_text(event, "id");

	if (request->id) {
		if (strncmp(id, request->id, strlen(request->id)) != 0)
			return;
		if (field_is(request->found, "id", request->id) && strcmp(id, request->id) != 0)
			return;
		if (json_object_size(request->candidates) <= CANDIDATES_MAX)
			json_object_set_new(request->candidates, id, json_null());
	} else if (field_is(event, "event", "crash") &&
		   field_is(request->found, "event", "divergence")) {
		return;
	}
	json_decref(request->found);
	request->found = json_incref(event);
}

static void take_event(json_t *event, void *context)
{
	struct request *request = context;

	if (request->action == EXPORT) {
		export_redacted(event);
	} else if (request->action == LIST && (request->json || request->all)) {
		(request->json ? event_print_json : list_event)(event);
	} else if (request->action == LIST) {
		list_grouped(event);
	} else if (event_has_report(event)) {
		consider(request, event);
	}
}

static void complain_of_candidates(const struct request *request, const char *path)
{
	AUTO_FREE char *names = NULL;
	size_t size, count = 0;
	FILE *out = must(open_memstream(&names, &size));

	for (void *at = json_object_iter(request->candidates); at;
	     at = json_object_iter_next(request->candidates, at))
		fprintf(out, " %.40s",
			count++ < CANDIDATES_MAX ? json_object_iter_key(at) : "and more");
	fclose(out);
	complain("%s has several divergences that start with %s:%s; give more of the id", path,
		 request->id, names);
}

static bool show_found(const struct request *request, const char *path)
{
	if (json_object_size(request->candidates) > 1 &&
	    !field_is(request->found, "id", request->id)) {
		complain_of_candidates(request, path);
		return false;
	}
	if (request->found)
		(request->json ? event_print_json : show_alarm)(request->found);
	else if (request->id)
		complain("%s has no divergence %s; dmvx log lists those it has", path, request->id);
	else
		complain("%s has no divergence", path);
	return request->found;
}

static bool serve(struct request *request)
{
	AUTO_FREE char *path = request->file ? must(strdup(request->file)) : logfile_default();

	if (!path) {
		complain("there is no default log, as HOME names no folder; give a FILE");
		return false;
	}
	page_begin();
	request->candidates = must(json_object());
	bool done = events_read(path, take_event, request) &&
		    (request->action != SHOW || show_found(request, path));

	list_repeats();
	json_decref(request->found);
	json_decref(request->candidates);
	return done;
}

int command_log(int argc, char **argv)
{
	struct request request = { .action = LIST };

	if (!parse_options(&request, argc, argv))
		return EXIT_USAGE;
	if (request.help) {
		fputs(help, stdout);
		return EXIT_SUCCESS;
	}
	if (!parse_words(&request, argv + optind))
		return EXIT_USAGE;
	return serve(&request) ? EXIT_SUCCESS : EXIT_FAILURE;
}

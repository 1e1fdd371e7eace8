/* dmvx unit: prints a systemd drop-in that puts a service under dmvx-run. */
#include "cli/unit/unit.h"

#include <getopt.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/run/run.h"
#include "connector/link/address.h"
#include "policy/source.h"

#define SEE_HELP "; see dmvx unit --help"
#define DEFAULT_WAIT "2m"
/* Two defaults, a stand-in for the program, and the final NULL. */
#define EXTRA_WORDS 4

static const char help[] =
	"Usage: dmvx unit [OPTION]... SERVICE\n"
	"Print a systemd drop-in that runs SERVICE, a unit's name or file, under dmvx-run.\n"
	"\n"
	"It takes every option of dmvx-run, such as:\n"
	"  --follower HOST[:PORT]|local  once per follower; default: one local follower\n"
	"  --key FILE                    the link's key, which only root need be able to read\n"
	"  --wait-follower DURATION      default: " DEFAULT_WAIT "\n"
	"  --policy FILE|NAME            default: the shipped policy of that name, if any\n"
	"  --set SECTION.KEY=VALUE       override one policy setting; repeatable\n"
	"  --on-event COMMAND            run for a divergence, a lost follower and the like\n"
	"  --help, --version\n"
	"\n"
	"A divergence leaves the service failed. To keep serving through one, and through a\n"
	"follower's reboot, add --set failure.on-divergence=recover and\n"
	"--set failure.on-follower-loss=recover.\n"
	"\n"
	"Save it as /etc/systemd/system/SERVICE.service.d/" DROP_IN_NAME ", then run\n"
	"\"systemctl daemon-reload\" and restart the service.";

struct request {
	const char *service;
	bool wants_help;
	char **words; /* dmvx-run's command line, with each option as --NAME=VALUE. */
	int count;
	struct launch launch;
	struct run_extras extras;
	struct policy policy;
};

/* Every option of dmvx-run but --help and --version has a value. */
static bool take_words(char **rest, struct request *request, struct error *error)
{
	bool literal = false;

	for (const char *word; (word = *rest++);) {
		if (literal || *word != '-') {
			if (request->service)
				return fail(error, "unexpected argument %s" SEE_HELP, word);
			request->service = word;
		} else if (!strcmp(word, "--help") || !strcmp(word, "-h")) {
			return request->wants_help = true;
		} else if (!strcmp(word, "--")) {
			literal = true;
		} else if (strchr(word, '=')) {
			request->words[request->count++] = must(strdup(word));
		} else {
			request->words[request->count++] =
				text_format("%s=%s", word, *rest ? *rest++ : "");
		}
	}
	return request->service || fail(error, "no service given" SEE_HELP);
}

/* By dmvx-run's own parser, so that what it would refuse at boot is refused now. */
static bool parse_words(struct request *request, struct error *error)
{
	struct launch *launch = &request->launch;
	struct address address;

	*launch = (struct launch){ 0 };
	request->words[request->count] = "";
	optind = 1;
	bool good = run_parse(request->count + 1, request->words, launch, &request->extras,
			      &request->policy, error);

	request->words[request->count] = NULL;
	for (unsigned i = 0; good && i < launch->follower_count; i++)
		good = address_parse(launch->followers[i], &address, error);
	return good;
}

static bool is_given(const struct request *request, const char *start)
{
	for (int i = 1; i < request->count; i++)
		if (!strncmp(request->words[i], start, strlen(start)))
			return true;
	return false;
}

static void forget_if_equal(const char *shipped, void *context)
{
	const char **name = context;

	if (*name && !strcasecmp(*name, shipped))
		*name = NULL;
}

bool unit_is_shipped(const char *name)
{
	source_each_shipped(forget_if_equal, &name);
	return !name;
}

static bool add_defaults(struct request *request, const char *name, struct error *error)
{
	/* redis-server@cache.service gives redis. */
	AUTO_FREE char *stem = must(strndup(name, strcspn(name, "-@.")));

	if (!request->launch.policy_name && unit_is_shipped(stem))
		request->words[request->count++] = text_format("--policy=%s", stem);
	/* An option may be abbreviated, and only --wait-follower starts so. */
	if (run_remote_followers(&request->launch) && !is_given(request, "--w"))
		request->words[request->count++] = must(strdup("--wait-follower=" DEFAULT_WAIT));
	return parse_words(request, error);
}

static int serve(char **words, struct request *request, struct service *service,
		 struct error *error)
{
	if (!take_words(words, request, error))
		return EXIT_USAGE;
	if (request->wants_help) {
		puts(help);
		return EXIT_SUCCESS;
	}
	if (!parse_words(request, error) || !drop_in_check_key(request->launch.key_file, error))
		return EXIT_USAGE;
	if (!service_read(service, request->service, error) ||
	    !drop_in_check_commands(service, error) ||
	    !add_defaults(request, service->name, error) ||
	    !sandbox_check(service, &request->launch, error))
		return EXIT_FAILURE;
	drop_in_print(service, &request->launch, request->words + 1);
	if (request->extras.metrics)
		sandbox_loosen_for_metrics(service);
	run_warn(&request->extras);
	return EXIT_SUCCESS;
}

int command_unit(int argc, char **argv)
{
	static struct request request;
	struct service service = { 0 };
	struct error error;

	request.words = must(calloc((size_t)argc + EXTRA_WORDS, sizeof(char *)));
	request.words[request.count++] = argv[0];
	int status = serve(argv + 1, &request, &service, &error);

	if (status)
		complain("%s", error.text);
	service_free(&service);
	return status;
}

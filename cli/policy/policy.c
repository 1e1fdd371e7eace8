/* dmvx policy: lists, checks, explains and learns policies. */
#include "cli/policy/policy.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "cli/commands.h"
#include "policy/load.h"
#include "policy/nearest.h"
#include "policy/source.h"

static const char help[] =
	"Usage: dmvx policy list\n"
	"       dmvx policy settings\n"
	"       dmvx policy check FILE\n"
	"       dmvx policy explain FILE [CALL]\n"
	"       dmvx policy learn [OPTION]... -- PROGRAM [ARG]...\n"
	"\n"
	"  list      the shipped policies; their names can stand for FILE\n"
	"  settings  every setting, with its default, its meaning and its values\n"
	"  check     report every error, and warn of risky settings; fails only on errors\n"
	"  explain   for each call, who runs it, how it is compared and which setting\n"
	"            decided that; /dev/null as FILE explains the defaults\n"
	"  learn     watch PROGRAM under your load, and write the policy that it needed";

/* A shipped policy says in its first line what it is for. */
static void list_one(const char *name, void *status)
{
	struct source source;
	struct error error;

	if (source_read(&source, name, NULL, &error)) {
		const char *summary = source.text + strspn(source.text, "# ");
		AUTO_FREE char *raw =
			text_format("%-16s %.*s", name, (int)strcspn(summary, "\r\n"), summary);
		AUTO_FREE char *line = escape(raw, strlen(raw));

		puts(line);
	} else {
		complain("%s", error.text);
		*(int *)status = EXIT_FAILURE;
	}
	source_release(&source);
}

static int list(char **operands)
{
	int status = EXIT_SUCCESS;

	(void)operands;
	source_each_shipped(list_one, &status);
	return status;
}

static int settings(char **operands)
{
	(void)operands;
	policy_describe_settings();
	return EXIT_SUCCESS;
}

static void show_error(const char *text)
{
	complain("%s", text);
}

static const struct policy *load(const char *name)
{
	static struct policy policy;
	struct policy_errors errors = { .each = show_error };

	policy_defaults(&policy);
	return policy_load(&policy, name, &errors) ? &policy : NULL;
}

static int check(char **operands)
{
	const struct policy *policy = load(operands[0]);

	if (!policy)
		return EXIT_FAILURE;
	AUTO_FREE char *name = escape(operands[0], strlen(operands[0]));
	unsigned warnings = policy_warn(policy, name);

	if (warnings)
		printf("%s: valid, with %u warning%s\n", name, warnings, warnings > 1 ? "s" : "");
	else
		printf("%s: valid\n", name);
	return EXIT_SUCCESS;
}

static int explain(char **operands)
{
	const struct policy *policy = load(operands[0]);
	struct row_span span = { 0, ROW_COUNT };
	struct error error;

	if (!policy)
		return EXIT_FAILURE;
	if (operands[1] && !names_find(operands[1], &span, &error)) {
		complain("%s", error.text);
		return EXIT_FAILURE;
	}
	policy_explain(policy, span);
	return EXIT_SUCCESS;
}

static const struct action {
	const char *name, *operands;
	int least, most;
	int (*run)(char **operands);
} actions[] = {
	{ "list", "", 0, 0, list },
	{ "settings", "", 0, 0, settings },
	{ "check", " FILE", 1, 1, check },
	{ "explain", " FILE [CALL]", 1, 2, explain },
};

static int perform(const struct action *action, int count, char **operands)
{
	if (count >= action->least && count <= action->most)
		return action->run(operands);
	complain("usage: dmvx policy %s%s", action->name, action->operands);
	return EXIT_USAGE;
}

int command_policy(int argc, char **argv)
{
	struct nearest nearest = { .typed = argv[1] };
	struct error error;

	/* It reads its own options: a --help among them may be the program's. */
	if (argc > 1 && !strcmp(argv[1], "learn"))
		return policy_learn(argc - 1, argv + 1);
	for (int i = 1; i < argc; i++) {
		if (!strcmp(argv[i], "--help") || !strcmp(argv[i], "-h")) {
			puts(help);
			return EXIT_SUCCESS;
		}
	}
	if (argc < 2) {
		complain("policy needs list, settings, check, explain or learn; see dmvx policy "
			 "--help");
		return EXIT_USAGE;
	}
	for (size_t i = 0; i < COUNT_OF(actions); i++) {
		if (!strcmp(argv[1], actions[i].name))
			return perform(&actions[i], argc - 2, argv + 2);
		nearest_offer(&nearest, actions[i].name);
	}
	nearest_offer(&nearest, "learn");
	nearest_fail(&nearest, "policy command", &error);
	complain("%s", error.text);
	return EXIT_USAGE;
}

/* dmvx bench: a user's own server and load, natively and protected, in interleaved pairs. */
#include <fcntl.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "base/home.h"
#include "cli/bench/bench.h"
#include "cli/commands.h"

#define ROUNDS_DEFAULT 5
#define ROUNDS_MAX 100
#define POOR_RATIO 0.9

enum {
	NATIVE,
	PROTECTED,
	RATIO,
	SERIES
};

static const char usage[] =
	"Usage: dmvx bench --load COMMAND [OPTION]... -- PROGRAM [ARG]...\n"
	"Measures a server natively and under dmvx-run, in interleaved pairs of runs.\n\n"
	"  --load COMMAND  a shell command that loads the server, and fails if a reply is wrong.\n"
	"                  It is repeated until it first succeeds, and then measured once\n"
	"  --rate TEXT     use the number that it prints after TEXT, such as Requests/sec:\n"
	"                  By default it is timed, so it must do a fixed amount of work\n"
	"  --rounds N      pairs of runs; default: 5\n\n"
	"Below 0.9 of native, it names the calls that waited most, and what would help.\n"
	"Other options go to dmvx-run. PROGRAM must stay in the foreground, and end on SIGTERM.";

/* Takes --NAME VALUE or --NAME=VALUE. */
static bool take(char ***word, const char *name, const char **value)
{
	size_t length = strlen(name);

	if (strncmp(**word, name, length) != 0)
		return false;
	if ((**word)[length] == '=')
		*value = **word + length + 1;
	else if (!(**word)[length] && (*word)[1])
		*value = *++*word;
	else
		return false;
	return true;
}

static bool parse(struct bench *bench, char **word, struct error *error)
{
	char **passed = bench->protected + 2, *end = "";
	const char *rounds = NULL;

	for (; *word && strcmp(*word, "--") != 0; word++)
		if (!take(&word, "--load", &bench->load) && !take(&word, "--rate", &bench->rate) &&
		    !take(&word, "--rounds", &rounds))
			*passed++ = *word;
	if (!bench->load || !word[0] || !word[1])
		return fail(error,
			    "bench needs --load COMMAND and -- PROGRAM; see dmvx bench --help");
	for (bench->native = word + 1; *word; word++)
		*passed++ = *word;
	unsigned long count = rounds ? strtoul(rounds, &end, 10) : ROUNDS_DEFAULT;

	bench->rounds = (unsigned)count;
	return (!*end && count >= 1 && count <= ROUNDS_MAX) ||
	       fail(error, "--rounds takes a number from 1 to %d, not \"%s\"", ROUNDS_MAX, rounds);
}

static int compare_figures(const void *a, const void *b)
{
	return (*(const double *)a > *(const double *)b) -
	       (*(const double *)a < *(const double *)b);
}

/* Returns the median. */
static double show(const char *name, double figures[], unsigned count, const char *unit)
{
	qsort(figures, count, sizeof(figures[0]), compare_figures);
	double median = (figures[(count - 1) / 2] + figures[count / 2]) / 2;

	printf("%-10s %12.3f %s  (%.3f to %.3f)\n", name, median, unit, figures[0],
	       figures[count - 1]);
	return median;
}

/* The load's own label for its figure, without the punctuation that led up to the number. */
static char *unit_of(const char *rate)
{
	size_t length = rate ? strlen(rate) : 0;

	while (length && strchr(":= \t", rate[length - 1]))
		length--;
	return length ? escape(rate, length) : text_format(rate ? "(the load's unit)" : "loads/s");
}

static bool run_rounds(const struct bench *bench, const struct launch *launch, struct error *error)
{
	char *const *commands[] = { [NATIVE] = bench->native, [PROTECTED] = bench->protected };
	double figures[SERIES][ROUNDS_MAX] = { 0 };

	for (unsigned round = 0; round < bench->rounds; round++) {
		/* They take turns to go first, so that a drifting machine favours neither. */
		for (unsigned side = round; side < round + 2; side++)
			if (!bench_trial(bench, commands[side % 2], &figures[side % 2][round],
					 error))
				return false;
		figures[RATIO][round] = figures[PROTECTED][round] / figures[NATIVE][round];
		fprintf(stderr, "round %u of %u: %.3f of native\n", round + 1, bench->rounds,
			figures[RATIO][round]);
	}
	AUTO_FREE char *unit = unit_of(bench->rate);

	puts("Medians, and ranges:");
	show("native", figures[NATIVE], bench->rounds, unit);
	show("protected", figures[PROTECTED], bench->rounds, unit);
	if (show("ratio", figures[RATIO], bench->rounds, "of native") < POOR_RATIO)
		bench_advise(launch);
	return true;
}

/* The counters go to a file of our own, unless a later --stats of the user's takes its place. */
static int run_bench(struct bench *bench, struct error *error)
{
	static struct policy policy;
	AUTO_FREE char *stats = text_format("%s/dmvx-bench-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	AUTO_CLOSE int made = mkostemp(stats, O_CLOEXEC);
	struct launch launch = { 0 };
	struct run_extras extras;
	int count = 2, status = EXIT_USAGE;

	if (made < 0) {
		fail(error, "cannot create %s: %m; set TMPDIR", stats);
		return EXIT_FAILURE;
	}
	AUTO_FREE char *option = text_format("--stats=%s", stats);

	bench->protected[1] = option;
	while (bench->protected[count])
		count++;
	if (run_parse(count, bench->protected, &launch, &extras, &policy, error))
		status = run_rounds(bench, &launch, error) ? EXIT_SUCCESS : EXIT_FAILURE;
	unlink(stats);
	return status;
}

int command_bench(int argc, char **argv)
{
	AUTO_FREE char *runner = home_path("bin/dmvx-run");
	AUTO_FREE char **protected = must(calloc((size_t)argc + 2, sizeof(char *)));
	struct bench bench = { .protected = protected };
	struct error error;

	if (argc > 1 && !strcmp(argv[1], "--help")) {
		puts(usage);
		return EXIT_SUCCESS;
	}
	protected[0] = runner;
	int status = parse(&bench, argv + 1, &error) ? run_bench(&bench, &error) : EXIT_USAGE;

	if (status)
		complain("%s", error.text);
	return status;
}

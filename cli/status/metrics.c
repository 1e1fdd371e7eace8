/* Runs in Prometheus's text format, for dmvx status --prometheus and dmvx-run --metrics. */
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/reader.h"
#include "cli/metrics/protocol.h"
#include "cli/status/status.h"

static double is_protected(const json_t *run)
{
	return field_is(run, "state", "protected");
}

static double all_followers(const json_t *run)
{
	return (double)json_array_size(json_object_get(run, "followers"));
}

static double live_followers(const json_t *run)
{
	return (double)status_live_followers(run);
}

static double is_recovering(const json_t *run)
{
	return field_is(run, "state", "recovering");
}

static double is_silent(const json_t *run)
{
	return field_is(run, "state", "silent");
}

static double bans(const json_t *run)
{
	return (double)json_array_size(json_object_get(run, "bans"));
}

/* One row for each metric, which docs/metrics.md lists too. A name in _total is a counter's. */
static const struct metric {
	const char *name;
	const char *field; /* Its place in a status reply, or NULL if it is computed. */
	double (*compute)(const json_t *run);
	const char *help;
} metrics[] = {
	{ "protected", NULL, is_protected, "1 if every follower is live, else 0." },
	{ "followers", NULL, all_followers, "Followers that the run started with." },
	{ "live_followers", NULL, live_followers, "Followers that still check the run." },
	{ "silent", NULL, is_silent, "1 while a live follower has not been heard from." },
	{ "recovering", NULL, is_recovering, "1 while the program waits to be started again." },
	{ "divergences_total", "stats.alarms.divergences", NULL, "Divergences." },
	{ "crashes_total", "stats.alarms.crashes", NULL, "Faults that every variant had alike." },
	{ "recoveries_total", "recoveries", NULL, "Processes killed alone, and restarts." },
	{ "restarts_total", "restarts", NULL, "Times that the program was started again." },
	{ "bans", NULL, bans, "Clients that are shut out now." },
	{ "bans_total", "bans_total", NULL, "Bans that were imposed." },
	{ "unprotected_seconds_total", "unprotected_ms", NULL, "Time spent with no follower." },
	{ "start_time_seconds", "started", NULL, "When the run started, since the epoch." },
	{ "max_lag_bytes", "stats.follower.lag_bytes_max", NULL,
	  "The most that a follower was ever behind." },
	{ "in_process_calls_total", "stats.calls.in_process", NULL,
	  "Calls handled inside the program." },
	{ "traced_calls_total", "stats.calls.traced", NULL,
	  "Non-sensitive calls that the monitor carried." },
	{ "lockstep_calls_total", "stats.calls.lockstep", NULL, "Calls agreed before they ran." },
	{ "private_calls_total", "stats.calls.private", NULL,
	  "Calls that each variant made alone." },
	{ "link_sent_bytes_total", "stats.link.bytes_sent", NULL, "Bytes sent to followers." },
	{ "link_received_bytes_total", "stats.link.bytes_received", NULL,
	  "Bytes received from followers." },
	{ "link_round_trips_total", "stats.link.round_trips", NULL,
	  "Waits for the followers' answer." },
	{ "stalls_total", "stats.follower.stalls", NULL, "Waits for a follower to catch up." },
	{ "cache_misses_total", "stats.cache.misses", NULL,
	  "Reads of local files that a follower had to fetch." },
	{ "mispredictions_total", "stats.prediction.misses", NULL,
	  "Results that were not the predicted ones." },
};

/* 0 if the field is missing. One whose name ends in _ms is given in seconds. */
static double field_value(const json_t *value, const char *field)
{
	AUTO_FREE char *path = must(strdup(field));

	for (char *rest = path, *key; (key = strsep(&rest, "."));)
		value = json_object_get(value, key);
	return json_number_value(value) / (metrics_ends_with(field, "_ms") ? 1000 : 1);
}

/* The text is already one line of valid UTF-8. */
static void write_label(FILE *out, char before, const json_t *run, const char *key)
{
	AUTO_FREE char *text = field_text(run, key);

	fprintf(out, "%c%s=\"", before, key);
	for (const char *at = text; *at; at++) {
		if (*at == '"' || *at == '\\')
			fputc('\\', out);
		fputc(*at, out);
	}
	fputc('"', out);
}

static void write_metric(FILE *out, const struct metric *metric, const json_t *runs)
{
	json_t *run;
	size_t i;

	metrics_heading(out, metric->name, metric->help);
	json_array_foreach (runs, i, run) {
		fprintf(out, METRICS_PREFIX "%s", metric->name);
		write_label(out, '{', run, "name");
		write_label(out, ',', run, "run");
		write_label(out, ',', run, "uid");
		fprintf(out, "} %.16g\n",
			metric->field ? field_value(run, metric->field) : metric->compute(run));
	}
}

void status_write_metrics(FILE *out, const json_t *runs)
{
	metrics_write_one(out, "runs", json_array_size(runs), "Runs that answered.");
	for (size_t i = 0; i < COUNT_OF(metrics); i++)
		write_metric(out, &metrics[i], runs);
}

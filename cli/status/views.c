/* Runs as a table. */
#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/reader.h"
#include "cli/status/status.h"

#define ROW "%-16s  %-11s  %-9s  %-7s  %-6s  %s\n"

static json_int_t all_followers(const json_t *run)
{
	return (json_int_t)json_array_size(json_object_get(run, "followers"));
}

static void print_row(const json_t *run)
{
	AUTO_FREE char *id = field_text(run, "run"), *state = field_text(run, "state");
	AUTO_FREE char *uid = field_text(run, "uid"), *name = field_text(run, "name");
	AUTO_FREE char *pid = field_text(run, "pid");
	AUTO_FREE char *followers =
		text_format("%zu of %lld", status_live_followers(run), all_followers(run));

	printf(ROW, id, state, followers, json_is_integer(json_object_get(run, "pid")) ? pid : "-",
	       uid, name);
}

static void print_count(unsigned *printed, const char *name, u64 count, const char *unit)
{
	if (count)
		printf("%s%s: %lu%s", (*printed)++ ? ", " : "  ", name, count, unit);
}

/* Below the row, and only if anything has happened. */
static void print_history(const json_t *run)
{
	const json_t *alarms = json_object_get(json_object_get(run, "stats"), "alarms");
	const json_t *bans = json_object_get(run, "bans");
	unsigned printed = 0;

	print_count(&printed, "divergences", field_count(alarms, "divergences"), "");
	print_count(&printed, "crashes", field_count(alarms, "crashes"), "");
	print_count(&printed, "recoveries", field_count(run, "recoveries"), "");
	print_count(&printed, "restarts", field_count(run, "restarts"), "");
	print_count(&printed, "bans", field_count(run, "bans_total"), "");
	print_count(&printed, "without a follower", field_count(run, "unprotected_ms") / 1000,
		    " s");
	fputs(printed ? "\n" : "", stdout);
	for (size_t i = 0; i < json_array_size(bans); i++) {
		AUTO_FREE char *address = field_text(json_array_get(bans, i), "address");

		printf("  banned: %s, for %lu s more\n", address,
		       (field_count(json_array_get(bans, i), "left_ms") + 999) / 1000);
	}
}

/* Only for processes that share memory. */
static void print_sharing(const json_t *run)
{
	const json_t *sharing = json_object_get(json_object_get(run, "stats"), "sharing");
	AUTO_FREE char *why = field_text(sharing, "why_turns");

	if (field_count(sharing, "parallel"))
		printf("  %lu processes share memory and run at once\n",
		       field_count(sharing, "parallel"));
	if (field_count(sharing, "taking_turns"))
		printf("  %lu processes share memory and take turns, because %s\n",
		       field_count(sharing, "taking_turns"), why);
}

void status_print_table(const json_t *runs)
{
	if (!json_array_size(runs)) {
		puts("No runs.");
		return;
	}
	printf(ROW, "RUN", "STATE", "FOLLOWERS", "PID", "UID", "NAME");
	for (size_t i = 0; i < json_array_size(runs); i++) {
		print_row(json_array_get(runs, i));
		print_history(json_array_get(runs, i));
		print_sharing(json_array_get(runs, i));
	}
}

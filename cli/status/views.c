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

void status_print_table(const json_t *runs)
{
	if (!json_array_size(runs)) {
		puts("No runs.");
		return;
	}
	printf(ROW, "RUN", "STATE", "FOLLOWERS", "PID", "UID", "NAME");
	for (size_t i = 0; i < json_array_size(runs); i++)
		print_row(json_array_get(runs, i));
}

/* Explains a poor ratio by the calls that waited for the followers, and names what would help. */
#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/bench/bench.h"
#include "cli/log/reader.h"
#include "proto/print.h"

#define NAMED_MAX 5
/* A lockstep call costs as much as some tens of fast ones, so a lesser share explains nothing. */
#define TELLING_SHARE 200

static enum route route_at(const struct policy *policy, enum level level, unsigned row)
{
	static struct policy trial;
	static struct plan plan;

	trial = *policy;
	trial.level = level;
	policy_compile(&trial, &plan);
	return plan.route[row];
}

/* The setting that would take the call out of lockstep, for the caller to free. */
static char *remedy(const struct policy *policy, unsigned row)
{
	enum level level = policy->level;

	if (rows[row].level == LEVEL_LOCKSTEP)
		return text_format("no setting: it always waits, so have the program make fewer");
	if (rows[row].hook == HOOK_CONNECT)
		return text_format("--set network.peers=ADDRESS:PORT, for each back end");
	while (level < LEVEL_PROCESS && route_at(policy, level, row) != ROUTE_FAST)
		level++;
	if (route_at(policy, level, row) != ROUTE_FAST)
		return text_format("take it out of calls.lockstep");
	if (level != policy->level)
		return text_format("--set monitor.level=%s", level_name(level));
	if (rows[row].hook == HOOK_OPEN && level < LEVEL_PROCESS)
		return text_format("--set files.local=FOLDER or monitor.level=process, for files "
				   "that are only read");
	if (policy->held_output)
		return text_format("--set monitor.output=async");
	return text_format("no setting: with these arguments it always waits");
}

static void name_calls(const struct policy *policy, json_t *commonest)
{
	unsigned named = 0;
	const char *name;
	json_t *count;

	printf("  %-18s %10s  %s\n", "CALL", "WAITED", "WHAT WOULD HELP");
	json_object_foreach (commonest, name, count) {
		unsigned row = 0;

		while (row < ROW_COUNT && strcmp(rows[row].name, name) != 0)
			row++;
		if (row == ROW_COUNT || named++ >= NAMED_MAX)
			continue;
		AUTO_FREE char *help = remedy(policy, row);

		printf("  %-18s %10" PRIu64 "  %s\n", name, field_count(commonest, name), help);
	}
	puts("A setting that helps also compares later: see dmvx-policy(5). \"dmvx policy learn\" "
	     "finds\nthe settings and folders for your load.");
}

void bench_advise(const struct launch *launch)
{
	json_t *stats = json_load_file(launch->stats_file, 0, NULL);
	json_t *calls = json_object_get(stats, "calls");
	u64 waited = field_count(calls, "lockstep");
	u64 all = waited + field_count(calls, "in_process") + field_count(calls, "traced");

	if (!calls) {
		complain("cannot explain the ratio: %s holds no counters", launch->stats_file);
	} else {
		printf("\nIn the last protected run, from its start, %" PRIu64 " of %" PRIu64
		       " calls waited in lockstep for\nthe followers.",
		       waited, all);
		puts(waited > all / TELLING_SHARE ? "" : " That is too few to explain the ratio.");
		if (waited > all / TELLING_SHARE)
			name_calls(launch->policy, json_object_get(calls, "commonest_lockstep"));
	}
	if (run_remote_followers(launch) < launch->follower_count)
		puts("A local follower repeats the program's work on this host; --follower moves "
		     "it to another.");
	json_decref(stats);
}

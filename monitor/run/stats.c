/* The counters that --stats writes. */
#include <fcntl.h>

#include "base/cleanup.h"
#include "monitor/run/crash.h"
#include "monitor/run/internal.h"
#include "monitor/run/observe.h"
#include "monitor/run/sharing.h"

#define COMMONEST 10

/* What the variant's own side counts, in each group's buffer. */
static struct group_counters {
	u64 in_process, stalls, round_trips, mispredictions, retries;
} of_ended_groups;

static void add_group(struct group_counters *counters, const struct group *group)
{
	counters->in_process += group->control->in_process;
	counters->stalls += group->control->stalls;
	counters->round_trips += group->control->confirmations;
	counters->mispredictions += group->control->mispredictions;
	counters->retries += group->control->retries;
}

void stats_absorb(const struct group *group)
{
	add_group(&of_ended_groups, group);
	observe_group(group);
}

/* Empties the counts as it takes them. */
static json_t *commonest(u64 counts[ROW_COUNT])
{
	json_t *calls = json_object();

	for (unsigned taken = 0; taken < COMMONEST; taken++) {
		size_t most = 0;

		for (size_t row = 1; row < ROW_COUNT; row++)
			most = counts[row] > counts[most] ? row : most;
		if (!counts[most])
			break;
		json_object_set_new(calls, rows[most].name, json_integer((json_int_t)counts[most]));
		counts[most] = 0;
	}
	return calls;
}

json_t *stats_json(void)
{
	struct connector_counters link = { 0 };
	struct group_counters all = of_ended_groups;
	struct flow_counters carried = *flow_counters();

	if (peers_connector())
		link = connector_counters(peers_connector());
	FOR_EACH_GROUP (group)
		add_group(&all, group);
	json_t *calls = json_pack("{sI sI sI sI sI so}", "in_process", all.in_process, "traced",
				  carried.traced, "lockstep", carried.lockstep, "private",
				  carried.private_calls, "patched_sites", sites_patched(),
				  "commonest_lockstep", commonest(carried.lockstep_by_row));
	json_t *links =
		json_pack("{sI sI sI sI ss?}", "bytes_sent", link.bytes_sent, "bytes_received",
			  link.bytes_received, "round_trips", all.round_trips + carried.round_trips,
			  "batches", link.batches, "transport", run.transport);
	json_t *follower =
		json_pack("{sI sI}", "lag_bytes_max", link.lag_bytes_max, "stalls", all.stalls);
	json_t *prediction =
		json_pack("{sI sI}", "misses", all.mispredictions, "retries", all.retries);

	return json_pack("{si so so so s{sI} so s{sI sI} ss so}", "version", 1, "calls", calls,
			 "link", links, "follower", follower, "cache", "misses",
			 carried.cache_misses, "prediction", prediction, "alarms", "divergences",
			 divergences_count(), "crashes", crashes_count(), "arbiter", arbiter_name(),
			 "sharing", sharing_json());
}

bool stats_save(const char *path, mode_t mode, json_t *figures)
{
	AUTO_FREE char *text = must(json_dumps(figures, JSON_INDENT(2)));

	json_decref(figures);
	AUTO_CLOSE int fd = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);

	return fd >= 0 && dprintf(fd, "%s\n", text) > 0;
}

bool stats_write(void)
{
	return !run.stats_file || stats_save(run.stats_file, 0644, stats_json());
}

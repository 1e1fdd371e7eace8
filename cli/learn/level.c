/* Finds the lowest level that keeps a run's hot calls in process. */
#include "base/cleanup.h"
#include "cli/learn/learn.h"
#include "cli/log/reader.h"
#include "proto/print.h"

/* A lockstep call costs as much as some tens of fast ones, so this share costs a few percent. */
#define HOT_SHARE 1000

static const char *const prices[] = {
	[LEVEL_NONE] = "nothing but speed: every call is compared before it runs",
	[LEVEL_BASE] = "clock reads, sleeps and the like are compared just after they run",
	[LEVEL_NONSOCKET_RO] = "reads of files and pipes are compared just after they run",
	[LEVEL_NONSOCKET_RW] = "a leak into an open file or pipe is detected, but only after its "
			       "first bytes are written",
	[LEVEL_SOCKET_RO] = "receiving is compared just after it runs, and a leak into an open "
			    "file or pipe is detected only after its first bytes are written",
	[LEVEL_SOCKET_RW] = "a leak is detected, but its first bytes may already have been sent",
	[LEVEL_CONNECTION] = "accepting and closing are compared just after they run. A leak is "
			     "detected, but its first bytes may already have been sent",
};

/* How many of the run's calls the policy would keep in process at that level. */
static u64 fast_calls(const struct policy *policy, enum level level, const struct lesson *lesson,
		      u64 opens)
{
	static struct policy trial;
	static struct plan plan;
	const json_t *calls = json_object_get(lesson->observation, "calls");
	const json_t *on_sockets = json_object_get(lesson->observation, "on_sockets");
	u64 fast = 0;

	trial = *policy;
	trial.level = level;
	policy_compile(&trial, &plan);
	for (unsigned row = 0; row < ROW_COUNT; row++) {
		u64 count = row == ROW_openat ? opens : field_count(calls, rows[row].name);

		if (plan.route[row] == ROUTE_FAST)
			fast += count;
		else if (plan.route[row] == ROUTE_FAST_NONSOCKET)
			fast += count - field_count(on_sockets, rows[row].name);
	}
	return fast;
}

static u64 all_calls(const struct lesson *lesson)
{
	const json_t *calls = json_object_get(lesson->observation, "calls");
	u64 all = 0;

	for (unsigned row = 0; row < ROW_COUNT; row++)
		all += field_count(calls, rows[row].name);
	return all;
}

static u64 reading_opens(const struct lesson *lesson)
{
	const json_t *folders = json_object_get(lesson->observation, "folders");
	u64 opens = 0;

	for (size_t i = 0; i < json_array_size(folders); i++)
		opens += field_count(json_array_get(folders, i), "opens") +
			 field_count(json_array_get(folders, i), "indirect_opens");
	return opens;
}

/* That level is looser than the default, and only for speed, so the choice is left to the reader.
 */
static void note_level_process(struct draft *draft, const struct lesson *lesson, u64 worthwhile)
{
	if (draft->policy.level < LEVEL_PROCESS &&
	    fast_calls(&draft->policy, LEVEL_PROCESS, lesson, reading_opens(lesson)) >= worthwhile)
		draft_note(
			draft,
			"The program often opened files for reading, made sockets or set signal "
			"handlers. monitor.level = process would make that faster, but a hijacked "
			"leader could then read any file that the program may, before it is "
			"stopped.");
}

void learn_level(struct draft *draft, const struct lesson *lesson, u64 local_opens)
{
	const struct policy *policy = &draft->policy;
	u64 all = all_calls(lesson), hot = larger(HOT_CALLS, all / HOT_SHARE);
	u64 most = fast_calls(policy, LEVEL_CONNECTION, lesson, local_opens), fast;
	enum level level = LEVEL_NONE;

	while (most - (fast = fast_calls(policy, level, lesson, local_opens)) >= hot)
		level++;
	note_level_process(draft, lesson, most + hot);
	if (level == LEVEL_NONE)
		complain(
			"warning: no call was hot among the run's %lu; was the program under load?",
			all);
	/* An earlier run may have needed more than this one. */
	if (draft->earlier && level <= policy->level)
		return;
	if (draft->earlier)
		complain("this run needs level %s, up from %s", level_name(level),
			 level_name(policy->level));
	AUTO_FREE char *reason = text_format("The lowest level that keeps the run's hot calls in "
					     "process: %lu of its %lu calls.",
					     fast, all);

	draft_set(draft, "monitor", "level", level_name(level), reason, prices[level]);
}

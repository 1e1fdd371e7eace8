/* Stands in for the monitor: prints the launch on standard error, then becomes the program. */
#include "base/cleanup.h"
#include "keeper/keeper.h"

static void print(const char *name, const char *value)
{
	if (value)
		fprintf(stderr, "%s = %s\n", name, value);
}

_Noreturn void monitor_lead(const struct launch *launch)
{
	AUTO_FREE char *policy = policy_to_text(launch->policy);

	print("program", launch->program);
	print("name", launch->name);
	for (unsigned i = 0; i < launch->follower_count; i++)
		print("follower", launch->followers[i]);
	print("key", launch->key_file);
	print("follower-exec", launch->follower_exec);
	print("policy", launch->policy_name);
	print("log", launch->log_file);
	print("on-event", launch->on_event);
	print("stats", launch->stats_file);
	fprintf(stderr, "followers = %u\nwait = %u\n%s", launch->follower_count,
		launch->wait_follower_ms, policy);
	execv(launch->program, launch->arguments);
	abort();
}

_Noreturn void keeper_run(const struct launch *launch)
{
	monitor_lead(launch);
}

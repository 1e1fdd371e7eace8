#include "monitor/run/roll.h"

#include <errno.h>

#include "base/cleanup.h"
#include "connector/link/deadline.h"
#include "monitor/peers/keeper.h"
#include "monitor/run/internal.h"

#define FULL_RETRY_MS 10

static struct {
	const struct launch *launch;
	unsigned places[FOLLOWERS_MAX]; /* Each peer's, in the launch. */
	unsigned absent;		/* A bit for each place. */
	char *excuses[FOLLOWERS_MAX];	/* NULL for one that the keeper knew to be down. */
} roll;

static struct link *start_local_follower(struct error *error)
{
	struct link *ends[2];

	if (!link_pair(ends, error))
		return NULL;
	pid_t pid = fork();

	if (!pid)
		monitor_follow(ends[1], NULL, NULL);
	if (pid < 0)
		fail(error, "cannot start a local follower: %s", strerror(errno));
	link_forget(ends[1]);
	return pid < 0 ? NULL : ends[0];
}

static bool is_restart_of_program(void)
{
	return roll.launch->generation && roll.launch->generation->number > 1;
}

static bool may_go_without(void)
{
	return run.policy->on_loss != ON_LOSS_STOP;
}

/*
 * After a restart clients are waiting, so nobody is waited for who can be done without. But a dmvxd
 * may be full only because the last generation's follower has yet to go. Without a wait for that
 * place, a request that causes a restart could leave the next request unchecked.
 */
static struct link *dial(unsigned place, struct error *error)
{
	const struct launch *launch = roll.launch;
	u32 wait_ms = is_restart_of_program() && may_go_without() ? 0 : launch->wait_follower_ms;
	u64 patience = now_ms() + (is_restart_of_program() ? run.policy->timeout_ms : 0);

	for (;; poll(NULL, 0, FULL_RETRY_MS)) {
		struct link *link =
			link_connect(launch->followers[place], launch->key_file, launch->transport,
				     run.policy->timeout_ms, wait_ms, error);

		if (link || errno != EBUSY || now_ms() >= patience)
			return link;
	}
}

static bool link_kind(struct link *links[], bool local, struct error *error)
{
	const struct launch *launch = roll.launch;
	unsigned skipped = launch->generation ? launch->generation->skipped : 0;

	for (unsigned place = 0; place < launch->follower_count; place++) {
		if (!strcmp(launch->followers[place], "local") != local || skipped & 1U << place)
			continue;
		links[place] = local ? start_local_follower(error) : dial(place, error);
		if (!links[place] && !may_go_without())
			return false;
		if (!links[place])
			roll.excuses[place] = must(strdup(error->text));
	}
	return true;
}

/* Local followers first, so that none of them inherits a key. */
bool roll_call(const struct launch *launch, struct error *error)
{
	struct link *links[FOLLOWERS_MAX] = { 0 };
	unsigned count = 0;

	roll.launch = launch;
	if (!link_kind(links, true, error) || !link_kind(links, false, error))
		return false;
	for (unsigned place = 0; place < launch->follower_count; place++) {
		if (!links[place]) {
			roll.absent |= 1U << place;
			continue;
		}
		roll.places[count] = place;
		links[count++] = links[place];
	}
	/* A program that has never been protected must not look as if it were. */
	return (count || is_restart_of_program()) && run_connect(links, count, error);
}

static void tell_keeper(unsigned place)
{
	keeper_tell((struct letter){ .kind = LETTER_LOST, .value = (s32)place });
}

void roll_report_absent(void)
{
	for (unsigned place = 0; place < FOLLOWERS_MAX; place++) {
		if (!roll.excuses[place])
			continue;
		AUTO_FREE char *summary =
			text_format("starting without a follower: %s", roll.excuses[place]);

		log_alarm(run.log, "follower-lost",
			  json_pack("{soso}", "follower", log_text(roll.launch->followers[place]),
				    "summary", log_text(summary)),
			  STDERR_FILENO);
		tell_keeper(place);
	}
}

void roll_lost(unsigned peer)
{
	tell_keeper(roll.places[peer]);
}

void roll_each_absent(void (*visit)(const char *name, json_t *list), json_t *list)
{
	for (unsigned place = 0; place < FOLLOWERS_MAX; place++)
		if (roll.absent & 1U << place)
			visit(roll.launch->followers[place], list);
}

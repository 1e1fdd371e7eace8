/* When the next generation starts, and what is logged of a recovery. */
#include <string.h>

#include "keeper/internal.h"

#define WINDOW_MS 60000
#define TRIES_MAX 5
#define FIRST_RETRY_SECONDS 0.25

static struct {
	struct alarm alarm; /* Without an id if the restart is graceful. */
	const char *why;
	unsigned failures;
} restart;

static ev_timer timer;

void restarts_begin(const struct alarm *alarm, const char *why)
{
	restart.alarm = alarm ? *alarm : (struct alarm){ .at_ms = now_ms() };
	restart.why = why;
	restart.failures = 0;
	keeper.recovering = true;
}

/* A ring with a place for each restart that a minute may have, and when that is free again. */
static struct {
	u64 *free_at_ms;
	u64 taken;
} turns;

static u64 *next_turn(void)
{
	u64 places = larger(keeper.policy->recoveries, 1);

	turns.free_at_ms = turns.free_at_ms ?: must(calloc(places, sizeof(u64)));
	return &turns.free_at_ms[turns.taken % places];
}

/* Returns the wait for it. */
static u64 take_turn(void)
{
	u64 wait_ms = (u64)ms_until(*next_turn());

	if (keeper.policy->recoveries)
		*next_turn() = now_ms() + wait_ms + WINDOW_MS;
	turns.taken++;
	return wait_ms;
}

bool restarts_take_free_turn(void)
{
	return !ms_until(*next_turn()) && !take_turn();
}

void restarts_schedule(bool counts)
{
	u64 wait_ms = counts ? take_turn() : 0;

	if (wait_ms)
		log_notice(keeper.log,
			   "a restart waits, as there have been %u within a minute, which is "
			   "failure.recoveries; clients wait in the backlog",
			   keeper.policy->recoveries);
	keeper_after(&timer, (double)wait_ms / 1000, generation_start);
}

/* False once it is time to give up, and so to let the listeners go and the parent decide. */
bool restarts_retry(void)
{
	if (++restart.failures < TRIES_MAX) {
		keeper_after(&timer, FIRST_RETRY_SECONDS * (1 << (restart.failures - 1)),
			     generation_start);
		return true;
	}
	log_notice(keeper.log, "giving up, as the program has failed to start %d times", TRIES_MAX);
	complain("giving up, as the program has failed to start %d times", TRIES_MAX);
	return false;
}

static void log_recovered(const struct alarm *alarm, const char *how, const char *summary)
{
	json_t *fields = json_pack("{ss sI ss}", "how", how, "took_ms",
				   (json_int_t)(now_ms() - alarm->at_ms), "summary", summary);

	if (*alarm->id)
		json_object_set_new(fields, "id", log_text(alarm->id));
	tally.recoveries++;
	log_alarm(keeper.log, "recovered", fields, -1);
}

void restarts_log_kill(const struct alarm *alarm)
{
	log_recovered(alarm, "process", "recovered by killing the process that diverged");
}

void restarts_complete(void)
{
	AUTO_FREE char *summary =
		text_format("started the program again, %s", restart.why ?: "after a divergence");

	keeper.recovering = false;
	tally.restarts++;
	log_recovered(&restart.alarm, "restart", summary);
}

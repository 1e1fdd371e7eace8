/*
 * Timeouts, at a slow tick. Tasks are judged by processor time, so that a loaded host raises no
 * alarm.
 */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "connector/link/deadline.h"
#include "monitor/mapped/crew.h"
#include "monitor/run/internal.h"
#include "monitor/run/rejoin.h"

#define TICKS_PER_TIMEOUT 4
#define EARLY_REMINDERS_MAX (2 * TICKS_PER_TIMEOUT)

/* How much longer than another a variant may take to compute the same thing. */
#define SLOWNESS_MAX 3

/* dmvx status must not vouch for a follower for as long as the timeout lets it be silent. */
#define ALIVE_SECONDS 0.5
#define SILENT_MS 2000

struct spent {
	u64 user, all;
};

/* How one side times its groups and its peers. */
static const struct timing {
	void (*moved)(struct progress *progress);
	void (*stood)(struct group *group, struct spent spent);
	void (*peers)(void);
} * timing;

static unsigned silent_ticks[FOLLOWERS_MAX];
static u64 heard_ms[FOLLOWERS_MAX];
static u64 worked_ms; /* When a follower's variant was last seen to work on records that it has. */

static u64 tick_ms(void)
{
	return larger(run.policy->timeout_ms / TICKS_PER_TIMEOUT, 1);
}

/* The connector times these itself. */
static unsigned doubted_links(void)
{
	return connector_counters(peers_connector()).doubted;
}

static void add_times(struct spent *total, pid_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%d/stat", pid);
	AUTO_FCLOSE FILE *file = fopen(path, "re");
	char line[1024],
		*field = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	/* The user and system times are the twelfth and thirteenth fields after the name. */
	for (int i = 1; i <= 13 && field && (field = strchr(field + 1, ' ')); i++) {
		u64 ms = i < 12 ? 0 : strtoull(field, NULL, 10) * 1000 / (u64)sysconf(_SC_CLK_TCK);

		total->user += i == 12 ? ms : 0;
		total->all += ms;
	}
}

/* Since the last tick, if it was measured then. From the kernel: a variant can write its slots. */
static struct spent spent_by(struct group *group)
{
	struct progress *progress = &group->progress;
	struct spent total = { 1, 1 }, since = { 0 };
	static u64 sums;

	sums++;
	for (u32 slot = 0; slot < group->slots_used; slot++) {
		struct process *process = group->tasks[slot] ? group->tasks[slot]->process : NULL;

		if (process && process->timed_in != sums) {
			process->timed_in = sums;
			add_times(&total, process->pid);
		}
	}
	if (progress->processor_time && total.all >= progress->processor_time &&
	    total.user >= progress->user_time)
		since = (struct spent){ total.user - progress->user_time,
					total.all - progress->processor_time };
	progress->user_time = total.user;
	progress->processor_time = total.all;
	return since;
}

static bool is_overdue(u64 spent, u64 other_spent)
{
	return spent > run.policy->timeout_ms + SLOWNESS_MAX * other_spent;
}

/*
 * A follower with an empty ring takes it that the leader is the one to wait for. But its variant
 * can move the cursors past a record or hide it, and then each side would wait for the other for
 * ever. So a leader that waits says what the follower must have been given by now. One that is
 * joining may not have been given all.
 */
static void remind_followers(const struct group *group)
{
	bool waits = group->agreement.task || !count_read(&group->task_count) ||
		     load_acquire(&group->control->cursors.tail) != group->progress.position;

	if (!waits || peers_live() & peers_late())
		return;
	group_flush(group); /* Job control may have halted the task before it woke the connector. */
	peers_send_mark(DMVX__CONTROL__BODY_ATTENTION,
			(Dmvx__Mark){ .stream = group->stream,
				      .has_position = true,
				      .position = group->progress.position,
				      .has_duties = true,
				      .duties = group->duties });
}

/*
 * The leader sends no records until it hears that the stream is open here, so reminders overtake
 * the first ones, by as long as a slow link takes. After those, none overtakes what it speaks of.
 * A variant may have hidden the first ones too, so only so many reminders are excused.
 */
void timeouts_reminded(const Dmvx__Mark *mark)
{
	struct group *group = group_find(mark->stream);

	if (!group || !mark->has_duties ||
	    (!group->has_begun && ++group->progress.early_reminders <= EARLY_REMINDERS_MAX))
		return;
	group->progress.due_position = mark->position;
	group->progress.due_duties = mark->duties;
}

static bool is_awaited(const struct group *group)
{
	const struct progress *progress = &group->progress;

	return !group->casualty.dissents && (progress->position < progress->due_position ||
					     group->duties < progress->due_duties);
}

/* One long call can take any amount of system time, so only user time counts. */
static void time_leader(struct group *group, struct spent spent)
{
	struct progress *progress = &group->progress;
	struct task *holder = group_holder(group);

	remind_followers(group);
	progress->computing += spent.user;
	/* Followers wait because they were asked to, and that search has a limit of its own. */
	if (!spent.user || group->watch.pursuit || progress->computing <= run.policy->timeout_ms)
		return;
	if (progress->waited_position == progress->position + 1 && peers_live() &&
	    is_overdue(progress->computing, progress->waited_computing)) {
		struct failure failure = failure_diverged(
			group, holder, DMVX__DIVERGENCE__KIND__TIMEOUT,
			"the leader kept computing while a follower waited at its next call");

		run_decide(&failure);
	} else if (holder && (holder->tracee.signals.deferred || turn_is_wanted(group->control))) {
		log_notice(run.log,
			   "%s has computed for longer than the timeout without a call, while "
			   "a signal or another thread waits for it",
			   holder->process->executable);
	}
}

static void report_waiting(struct group *group)
{
	struct progress *progress = &group->progress;

	if (!progress->reported)
		peers_send_mark(DMVX__CONTROL__BODY_WAITING,
				(Dmvx__Mark){ .stream = group->stream,
					      .has_position = true,
					      .position = progress->position,
					      .has_computed_ms = true,
					      .computed_ms = progress->computing });
	progress->reported = true;
	progress->computing = 0;
}

/* What it reads from one of the run's own channels, another process must have written first. */
static bool awaits_slow_writer(const struct group *group)
{
	const struct task *holder = group_holder(group);

	return holder && holder->seat.slot->awaits_data && now_ms() - worked_ms <= 2 * tick_ms();
}

/*
 * A slower host falls behind by a share of all that it has computed since it last had to wait. So
 * that, and not only the latest stretch, is what it is measured against.
 */
static void time_follower(struct group *group, struct spent spent)
{
	struct progress *progress = &group->progress;
	struct task *holder = group_holder(group);

	if (load_acquire(&group->control->cursors.head) == progress->position &&
	    !is_awaited(group)) {
		if (group_busy_task(group))
			progress->computing += larger(spent.all, tick_ms());
		else
			report_waiting(group);
		return;
	}
	/* The rest of a record may be waiting for a new link. */
	if (doubted_links())
		return;
	progress->overdue += spent.all;
	if (spent.all)
		worked_ms = now_ms();
	progress->frozen =
		spent.all || group->asker || crew_holds_up(group) || awaits_slow_writer(group)
			? 0
			: progress->frozen + tick_ms();
	/* Whether or not it says that it is in ipmon, since the variant can write that. */
	if (holder && holder->tracee.running &&
	    is_overdue(progress->overdue, progress->computing + rejoin_head_start_ms())) {
		progress->timed_out = true;
		tracee_interrupt(&holder->tracee);
	} else if (progress->frozen > run.policy->timeout_ms) {
		/* A variant can bring this about too: half a record in the stream is enough. */
		run_decide(&(struct failure){
			.kind = FAILURE_OWN,
			.stream = group->stream,
			.position = progress->position,
			.status = STATUS_LOST,
			.by_variant = true,
			.reason = "has a process that has not run for longer than the timeout" });
	}
}

static void time_group(struct group *group)
{
	struct progress *progress = &group->progress;

	if (progress->position != group_position(group)) {
		progress->position = group_position(group);
		timing->moved(progress);
		progress->processor_time = progress->overdue = progress->frozen = 0;
		progress->reported = false;
	} else if (group_turn_is_astray(group)) {
		divergence_wrecked(
			group, "a variant's buffer gave the turn to a task that does not exist");
	} else {
		timing->stood(group, spent_by(group));
	}
}

/*
 * For a follower's monitor that runs and gets nowhere: one that is frozen is found on its own host.
 * Counted in ticks in which this host's monitor and connector both ran, so that a pause of theirs
 * is not blamed on another.
 */
static void time_silence(void)
{
	static u64 beats;
	u64 before = beats;

	beats = connector_counters(peers_connector()).connector_beats;
	for (unsigned peer = 0; peer < peers_count() && beats != before; peer++)
		if (peers_live() & ~doubted_links() & 1U << peer &&
		    ++silent_ticks[peer] > TICKS_PER_TIMEOUT + 1)
			run_lose_peer(peer,
				      "has a monitor that was silent for longer than the timeout");
}

static void slow_tick(struct ev_loop *loop, ev_timer *timer, int events)
{

	(void)events;
	/* A lost follower would have reported this, but an unprotected run has none to lose. */
	if (!connector_lives(peers_connector()))
		run_abort(STATUS_LOST, "the connector has died or stopped running, and even an "
				       "unprotected run needs it");
	timing->peers();
	/* Dropping the followers destroys groups. */
	unsigned live = peers_live();

	for (struct group *group = group_next(NULL); group;
	     group = live == peers_live() ? group_next(group) : NULL)
		time_group(group);
	ev_timer_again(loop, timer);
}

static void start(const struct timing *side)
{
	static ev_timer timer;

	timing = side;
	ev_timer_init(&timer, slow_tick, 0, (double)tick_ms() / 1000);
	ev_now_update(run.loop);
	ev_timer_again(run.loop, &timer);
	connector_watch(peers_connector(), run.policy->timeout_ms);
}

void timeouts_heard(unsigned peer)
{
	silent_ticks[peer] = 0;
	heard_ms[peer] = now_ms();
}

bool timeouts_is_silent(unsigned peer)
{
	return now_ms() - heard_ms[peer] > SILENT_MS;
}

static void leader_moved(struct progress *progress)
{
	progress->computing = 0;
}

void timeouts_lead(void)
{
	static const struct timing leading = { leader_moved, time_leader, time_silence };

	start(&leading);
	rejoin_start();
}

static void follower_moved(struct progress *progress)
{
	progress->computing += progress->overdue;
	worked_ms = now_ms();
}

static void say_alive(void)
{
	Dmvx__Control alive = DMVX__CONTROL__INIT;

	alive.body_case = DMVX__CONTROL__BODY_ALIVE;
	peers_send(&alive);
	rejoin_note_link(doubted_links(), tick_ms());
}

static void follower_tick(void)
{
	say_alive();
	/* So that the connector finds a tail that feigns progress, or has been moved back. */
	FOR_EACH_GROUP (group)
		group_flush(group);
}

static void alive_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	say_alive();
}

void timeouts_follow(void)
{
	static ev_timer timer;
	static const struct timing following = { follower_moved, time_follower, follower_tick };

	start(&following);
	ev_timer_init(&timer, alive_tick, ALIVE_SECONDS, ALIVE_SECONDS);
	ev_timer_start(run.loop, &timer);
}

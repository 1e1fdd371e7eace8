/*
 * The watch: timeouts, at a slow tick; and at a fast one, only while needed, tasks that others wait
 * for. Tasks are judged by processor time, so that a loaded host raises no alarm.
 */
#include <stdlib.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/carry.h"

#define TICKS_PER_TIMEOUT 4
#define CLOSE_SECONDS 0.004
#define QUIET_TICKS 25
#define PROBE_AFTER_MAX 256

/* How much longer than another a variant may take to compute the same thing. */
#define SLOWNESS_MAX 3

static ev_timer slow_timer, close_timer;

/* Each fork is agreed, so the leader is never many streams ahead. */
static struct {
	u32 stream;
	u64 position;
} early[1024];

static u64 tick_ms(void)
{
	return larger(run.policy->timeout_ms / TICKS_PER_TIMEOUT, 1);
}

static u64 position_of(const struct group *group)
{
	const struct cursors *cursors = &group->control->cursors;

	return load_acquire(run.follower ? &cursors->tail : &cursors->head);
}

/* The holder of the turn, if it is in the program's own code. */
static struct task *busy_task(const struct group *group)
{
	struct task *holder = group_holder(group);

	return holder && holder->running && !load_acquire(&holder->seat.slot->in_call) ? holder
										       : NULL;
}

static void interrupt(struct task *task)
{
	task->probe = true;
	ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
}

/* Less and less often, as it becomes likely that the task is computing. */
static void probe(struct group *group)
{
	struct progress *progress = &group->progress;
	struct task *task = busy_task(group);

	if (!task || ++progress->close_ticks <= progress->probe_after)
		return;
	progress->close_ticks = 0;
	progress->probe_after =
		(unsigned)smaller(larger(2UL * progress->probe_after, 2), PROBE_AFTER_MAX);
	interrupt(task);
}

static bool look_at_leader(struct group *group)
{
	struct task *holder = group_holder(group);

	if (turn_is_wanted(group->control) || (holder && holder->held)) {
		group->progress.quiet_ticks = 0;
		probe(group);
	}
	if (++group->progress.quiet_ticks < QUIET_TICKS)
		return true;
	shared_swap(&group->control->watched, 0);
	return turn_is_wanted(group->control);
}

/* A task in an endless loop never asks for the record that would end it. */
static bool look_at_follower(struct group *group)
{
	struct task *task = busy_task(group);
	u64 tail = position_of(group);
	struct record front;

	if (task && load_acquire(&group->control->cursors.head) - tail >= sizeof(front)) {
		memcpy(&front, task->seat.ring + tail % RING_SIZE, sizeof(front));
		struct task *named = group->tasks[front.task % SLOT_COUNT];

		if (front.type == RECORD_DEATH && named && named->process == task->process)
			death_follow(task->process);
		else if (front.type == RECORD_ENTRY && front.row == ROW_spin)
			probe(group);
	}
	return tail < group->progress.attention;
}

static void close_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct group *group;
	bool needed = false;

	(void)events;
	LIST_FOREACH (group, &run.groups, link) {
		struct progress *progress = &group->progress;

		if (!progress->close)
			continue;
		if (progress->close_position != position_of(group)) {
			progress->close_position = position_of(group);
			progress->close_ticks = 0;
			progress->probe_after = !run.follower;
		}
		progress->close = run.follower ? look_at_follower(group) : look_at_leader(group);
		needed |= progress->close;
	}
	if (!needed)
		ev_timer_stop(loop, timer);
}

void watch_closely(struct group *group)
{
	group->progress.close = true;
	group->progress.quiet_ticks = 0;
	if (!ev_is_active(&close_timer))
		ev_timer_again(run.loop, &close_timer);
}

void watch_call_attention(const struct group *group)
{
	run_send_mark(DMVX__CONTROL__BODY_ATTENTION,
		      (Dmvx__Mark){ .stream = group->stream,
				    .has_position = true,
				    .position = position_of(group) });
}

/* A child can be killed before the follower has forked it, and so before its group exists. */
void watch_attend(u32 stream, u64 position)
{
	struct group *group = group_find(stream);

	if (group) {
		group->progress.attention = position;
		watch_closely(group);
	} else {
		early[stream % COUNT_OF(early)].stream = stream;
		early[stream % COUNT_OF(early)].position = position;
	}
}

void watch_new_group(const struct group *group)
{
	if (early[group->stream % COUNT_OF(early)].stream == group->stream)
		watch_attend(group->stream, early[group->stream % COUNT_OF(early)].position);
}

struct spent {
	u64 user, all;
};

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
	struct process *process;

	LIST_FOREACH (process, &run.processes, link)
		if (process->group == group)
			add_times(&total, process->pid);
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

/* One long call can take any amount of system time, so only user time counts. */
static void time_leader(struct group *group, struct spent spent)
{
	struct progress *progress = &group->progress;
	struct task *holder = group_holder(group);

	progress->computing += spent.user;
	if (!spent.user || progress->computing <= run.policy->timeout_ms)
		return;
	if (progress->waited_position == progress->position + 1 && run_live_peers() &&
	    is_overdue(progress->computing, progress->waited_computing))
		diverge_because(
			group, holder, DMVX__DIVERGENCE__KIND__TIMEOUT,
			"the leader kept computing while a follower waited at its next call");
	else if (holder && (holder->held || turn_is_wanted(group->control)))
		log_notice(run.log,
			   "%s has computed for longer than the timeout without a call, while "
			   "a signal or another thread waits for it",
			   holder->process->executable);
}

static void report_waiting(struct group *group)
{
	struct progress *progress = &group->progress;

	if (!progress->reported)
		run_send_mark(DMVX__CONTROL__BODY_WAITING,
			      (Dmvx__Mark){ .stream = group->stream,
					    .has_position = true,
					    .position = progress->position,
					    .has_computed_ms = true,
					    .computed_ms = progress->computing });
	progress->reported = true;
	progress->computing = 0;
}

/*
 * A slower host falls behind by a share of all that it has computed since it last had to wait. So
 * that, and not only the latest stretch, is what it is measured against.
 */
static void time_follower(struct group *group, struct spent spent)
{
	struct progress *progress = &group->progress;
	struct task *busy = busy_task(group);

	if (load_acquire(&group->control->cursors.head) == progress->position) {
		if (busy)
			progress->computing += larger(spent.all, tick_ms());
		else
			report_waiting(group);
		return;
	}
	progress->overdue += spent.all;
	progress->frozen = spent.all || group->fetcher ? 0 : progress->frozen + tick_ms();
	if (busy && is_overdue(progress->overdue, progress->computing)) {
		progress->timed_out = true;
		interrupt(busy);
	} else if (progress->frozen > run.policy->timeout_ms) {
		run_abort(STATUS_LOST,
			  "has a process that has not run for longer than the timeout");
	}
}

static void time_group(struct group *group)
{
	struct progress *progress = &group->progress;

	if (progress->position != position_of(group)) {
		progress->position = position_of(group);
		progress->computing = run.follower ? progress->computing + progress->overdue : 0;
		progress->processor_time = progress->overdue = progress->frozen = 0;
		progress->reported = false;
	} else if (run.follower) {
		time_follower(group, spent_by(group));
	} else {
		time_leader(group, spent_by(group));
	}
}

/* Counted in ticks, so that a pause of this monitor is not blamed on another. */
static void slow_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	Dmvx__Control alive = DMVX__CONTROL__INIT;
	struct group *group;

	(void)events;
	alive.body_case = DMVX__CONTROL__BODY_ALIVE;
	if (run.follower)
		run_send(&alive);
	for (unsigned peer = 0; peer < run.peer_count && !run.follower; peer++)
		if (run.peers[peer].live && ++run.peers[peer].silent_ticks > TICKS_PER_TIMEOUT + 1)
			run_lose_peer(peer,
				      "has a monitor that was silent for longer than the timeout");
	/* Dropping the followers destroys groups. */
	unsigned live = run_live_peers();

	for (group = LIST_FIRST(&run.groups); group;
	     group = live == run_live_peers() ? LIST_NEXT(group, link) : NULL)
		time_group(group);
	ev_timer_again(loop, timer);
}

void watch_start(void)
{
	ev_timer_init(&close_timer, close_tick, 0, CLOSE_SECONDS);
	ev_timer_init(&slow_timer, slow_tick, 0, (double)tick_ms() / 1000);
	ev_now_update(run.loop);
	ev_timer_again(run.loop, &slow_timer);
}

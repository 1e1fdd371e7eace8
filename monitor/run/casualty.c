#include "monitor/run/casualty.h"

#include "base/order.h"
#include "base/proc-stat.h"
#include "connector/link/deadline.h"
#include "monitor/calls/outward.h"
#include "monitor/run/internal.h"
#include "monitor/run/recovery.h"

#define TEND_SECONDS 0.001

/* Every fork has its parent's layout, so each death is one more guess at the same addresses. */
#define FORKS_KILLED_MAX 4
#define FORKS_WINDOW_MS 60000

static struct {
	struct process
		*chosen; /* While its follower's report is awaited. No fiber runs meanwhile. */
	bool given_up;
	u64 free_at_ms[FORKS_KILLED_MAX];
	unsigned forks_killed;
	unsigned explaining; /* The peers that have raised an alarm, and have yet to describe it. */
} casualties;

static bool allow_another_guess(const struct process *process)
{
	u64 *free_at_ms = &casualties.free_at_ms[casualties.forks_killed % FORKS_KILLED_MAX];

	if (!(proc_stat(process->pid, STAT_FLAGS) & STAT_FORKED_WITHOUT_EXEC))
		return true;
	if (ms_until(*free_at_ms))
		return false;
	*free_at_ms = now_ms() + FORKS_WINDOW_MS;
	casualties.forks_killed++;
	return true;
}

bool casualty_is_known(const struct failure *failure)
{
	const struct group *group = group_find(failure->stream);

	return group && group->casualty.killed;
}

/*
 * A variant that has tampered with dmvx may have got round the guard too. And lockstep calls do not
 * wait for a follower that is behind, so what that one finds may have spread long ago.
 */
static bool is_plain_difference(const struct failure *failure)
{
	return (failure->described || failure->divergence.unexplained) && !failure->wrecked &&
	       !peers_late() && failure->divergence.kind != DMVX__DIVERGENCE__KIND__TAMPER;
}

struct process *casualty_choose(const struct failure *failure)
{
	struct group *group = group_find(failure->stream);

	if (run.policy->on_divergence != ON_DIVERGENCE_RECOVER || !group ||
	    !is_plain_difference(failure)) {
		casualties.given_up = true;
	} else if (casualties.chosen) {
		casualties.given_up |= casualties.chosen->group != group;
	} else if (!casualties.given_up) {
		casualties.chosen = outward_lone_process(group);
		casualties.given_up = !casualties.chosen || !allow_another_guess(casualties.chosen);
	}
	return casualties.given_up ? NULL : casualties.chosen;
}

static void tell(unsigned peers, const struct group *group, bool has_ended)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Mark mark = DMVX__MARK__INIT;

	mark.stream = group->stream;
	mark.has_position = has_ended;
	mark.position = group_position(group);
	message.body_case = DMVX__CONTROL__BODY_ABANDON;
	message.abandon = &mark;
	for (unsigned peer = 0; peer < peers_count(); peer++)
		if (peers & 1U << peer)
			peers_send_to(peer, &message);
}

/* A dissenter will never agree to the call. It is excused only once that can no longer be made. */
static bool tend_as_leader(struct group *group)
{
	struct agreement *agreement = &group->agreement;
	unsigned waiting = group->casualty.dissenters;

	if (waiting && agreement->task && agreement->task->tracee.dead) {
		agreement->answered |= waiting;
		agreement_recheck(group);
	}
	if (count_read(&group->task_count))
		return waiting;
	tell(waiting, group, true);
	group->casualty.dissenters = 0;
	return false;
}

/* The leader's monitor may need room in the ring, to end the stream. */
static bool tend_as_follower(struct group *group)
{
	struct cursors *cursors = &group->control->cursors;

	if (!group->casualty.discards)
		return false;
	store_release(&cursors->kept_tail, load_acquire(&cursors->kept_head));
	store_release(&cursors->tail, load_acquire(&cursors->head));
	group_flush(group);
	return true;
}

static void on_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	bool (*tend)(struct group * group) = (bool (*)(struct group *))timer->data;
	bool needed = false;

	(void)events;
	FOR_EACH_GROUP (group)
		needed |= tend(group);
	if (!needed)
		ev_timer_stop(loop, timer);
}

static void keep_tending(bool (*tend)(struct group *group))
{
	static ev_timer timer;

	if (ev_is_active(&timer))
		return;
	ev_timer_init(&timer, on_tick, 0, TEND_SECONDS);
	timer.data = (void *)tend;
	ev_timer_start(run.loop, &timer);
}

void casualty_kill(struct process *process)
{
	struct task *task;

	/* Once the last has been reaped, the number may be another's. */
	LIST_FOREACH (task, &process->tasks, link)
		if (!task->tracee.dead)
			kill(process->pid, SIGKILL);
	process->group->casualty.killed = true;
	casualties.chosen = NULL;
	recovery_after_kill();
	fibers_resume();
}

bool casualty_may_have_felled(unsigned peer)
{
	return casualties.explaining & 1U << peer &&
	       run.policy->on_divergence == ON_DIVERGENCE_RECOVER;
}

void casualty_heard(unsigned peer, const Dmvx__Divergence *divergence)
{
	struct group *group = group_find(divergence->stream);

	if (divergence->unexplained) {
		casualties.explaining |= 1U << peer;
		return;
	}
	casualties.explaining &= ~(1U << peer);
	if (!group || !group->casualty.killed)
		return;
	group->casualty.dissenters |= 1U << peer;
	tell(1U << peer, group, false);
	keep_tending(tend_as_leader);
}

/*
 * The dead task keeps the turn, so nothing more of the stream is consumed, which the leader would
 * take for consent. If it chooses to restart the program, the link closes.
 */
bool casualty_dissent(const struct failure *failure)
{
	struct group *group = group_find(failure->stream);

	if (run.policy->on_divergence != ON_DIVERGENCE_RECOVER || !group || !failure->task ||
	    failure->wrecked || failure->divergence.kind == DMVX__DIVERGENCE__KIND__TAMPER)
		return false;
	group->casualty.dissents = true;
	process_doom(failure->task->process);
	return true;
}

void casualty_abandon(const Dmvx__Mark *mark)
{
	struct group *group = group_find(mark->stream);

	if (!group || !group->casualty.dissents)
		return;
	group->casualty.discards = true;
	group->casualty.has_ended = mark->has_position;
	keep_tending(tend_as_follower);
}

/*
 * The leader stops a task that makes no call. A follower's task may be ahead of it or behind, and
 * can only go forwards. So the leader has the followers hold still, runs on to get ahead, chooses
 * a landmark and has them seek it. Only when all have found it does the turn pass. If one has
 * not, nothing is lost: the leader gets further ahead and tries again.
 */
#include <stdlib.h>

#include "base/cleanup.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/preempt.h"
#include "monitor/tasks/landmark.h"

/* For how long, at first, the leader checks that a landmark's first visit is not repeated. */
#define QUIET_MIN (10 * MILLISECOND)
#define QUIET_MAX (150 * MILLISECOND)

/* At first, the variants are taken to be apart by half of a short stretch, or a tenth of a long. */
#define DRIFT_OF_SHORT_MAX (40 * MILLISECOND)
#define DRIFT_DIVISOR 10

/* A busy host may have let one run for this much longer. Too little here risks a false alarm. */
#define BUSY_DRIFT (100 * MILLISECOND)

/* A follower may spend this many times as long as the leader did, and more after each miss. */
#define SLOWNESS 2
#define SLACK (10 * MILLISECOND)

/* Beyond the timeout, a search may last this many times as long as the task had computed. */
#define STRETCHES_MAX 10

struct preemption {
	struct scout scout; /* First, so that the group's pursuit leads here. */
	enum finding_kind worst;
	bool has_objections;
	u32 objections[SCENE_WORDS]; /* How many each word has raised. */
	u32 ahead;
	u64 owed; /* For how long the leader has yet to run at full speed, as a follower has. */
	unsigned misses;
	u64 drift, quiet;
	u64 begun_at;
	u64 end; /* Of the search, by the leader's clock. What followers waste brings it nearer. */
	u64 level_at; /* The leader's clock when the followers were last about as far as it. */
};

void leader_abandons(struct task *task)
{
	struct group *group = task->process->group;

	if (!group->watch.pursuit || group->watch.pursuit->task != task)
		return;
	pursuit_end(group->watch.pursuit);
	watch_note_computing(group, false);
	task->seat.slot->recalled = true;
}

bool leader_recalls(struct task *task)
{
	struct group *group = task->process->group;
	struct slot *slot = task->seat.slot;

	leader_abandons(task);
	/* If ipmon has begun the call, followers may have seen its offer. */
	bool recalls = slot->recalled && !slot->unrecorded && turn_is_wanted(group->control);

	slot->recalled = false;
	watch_halt(task);
	return recalls;
}

void preempt_heard(struct task *task, const Dmvx__Verdict *verdict)
{
	struct preemption *preemption = (struct preemption *)task->process->group->watch.pursuit;
	struct finding finding;

	if (!preemption || verdict->finding.len != sizeof(finding))
		return;
	memcpy(&finding, verdict->finding.data, sizeof(finding));
	preemption->worst = (enum finding_kind)larger(preemption->worst,
						      smaller(finding.kind, FINDING_DECLINED));
	preemption->ahead = (u32)larger(preemption->ahead, finding.ahead);
	preemption->owed = larger(preemption->owed, finding.lead);
	for (size_t i = 0; i < smaller(finding.objection_count, OBJECTIONS_MAX); i++) {
		const struct landmark *landmark = &preemption->scout.landmark;
		const struct scene *scene =
			finding.kind == FINDING_ASTRAY ? &landmark->final : &landmark->first;
		size_t word = finding.objections[i] % SCENE_WORDS;
		struct watch *watch = &task->process->group->watch;

		preemption->objections[word]++;
		watch->objections[watch->objection_count++ % COUNT_OF(watch->objections)] =
			(struct objection){ (u32)word + 1, scene->words[word] };
		preemption->has_objections = true;
	}
}

/* Without a landmark, it only has the followers hold still. */
static enum finding_kind ask(struct preemption *preemption, struct landmark *landmark)
{
	struct task *task = preemption->scout.pursuit.task;
	Dmvx__Annex annex = DMVX__ANNEX__INIT;

	annex.has_landmark = landmark != NULL;
	annex.landmark = (ProtobufCBinaryData){ sizeof(*landmark), (u8 *)landmark };
	preemption->worst = FINDING_FOUND;
	preemption->has_objections = false;
	preemption->ahead = 0;
	tracee_park(&task->tracee);
	if (!task->tracee.dead)
		aside_agree(task, ROW_landmark, &annex);
	task_end_call(task);
	return preemption->worst;
}

/*
 * Followers do not object to a slow count, and a fast one is a term by the next try. Any other word
 * merely differs between the variants.
 */
static void overrule(const struct preemption *preemption, struct scene *scene)
{
	const struct watch *watch = &preemption->scout.pursuit.task->process->group->watch;

	for (size_t i = 0; i < SCENE_WORDS; i++)
		if (preemption->objections[i] > peers_count())
			scene->words[i] = UNSEEN;
	for (const struct objection *past = watch->objections;
	     past < watch->objections + COUNT_OF(watch->objections) && past->word; past++)
		if (scene->words[past->word - 1] == past->value)
			scene->words[past->word - 1] = UNSEEN;
}

static enum finding_kind propose(struct preemption *preemption)
{
	struct landmark *landmark = &preemption->scout.landmark;
	u64 now = pursuit_clock(&preemption->scout.pursuit);
	u64 left = larger(preemption->end, now + SLACK) - now;

	landmark->tethers = (landmark->repeats || *preemption->scout.polled) &&
			    tether_is_due(preemption->scout.pursuit.task);
	overrule(preemption, &landmark->first);
	overrule(preemption, &landmark->final);
	landmark->seek_time = (SLOWNESS + preemption->misses) *
				      (now - preemption->level_at + preemption->drift -
				       (landmark->repeats ? 0 : landmark->visits_time)) +
			      SLACK;
	landmark->seek_time = smaller(landmark->seek_time, left);
	landmark->patience =
		smaller(now - preemption->begun_at + preemption->drift + BUSY_DRIFT, left);
	enum finding_kind kind = ask(preemption, landmark);

	preemption->scout.has_place = preemption->has_objections || kind == FINDING_AHEAD;
	if (kind == FINDING_AHEAD) {
		struct pursuit *pursuit = &preemption->scout.pursuit;
		s64 to_go = landmark_approach(pursuit, landmark, preemption->ahead);

		preemption->level_at = pursuit_clock(pursuit);
		preemption->scout.lead_at =
			preemption->level_at + (to_go > 0 ? (u64)to_go : 0) * landmark->visits_time;
		return kind;
	}
	/* One that has missed it may have run all that time past it. */
	u64 overrun = kind == FINDING_MISSED && !landmark->repeats ? landmark->seek_time : 0;

	preemption->level_at = now;
	preemption->scout.rear = (s64)(now - landmark->visits_time);
	preemption->owed += preemption->owed / 4;
	preemption->scout.lead_at = now + preemption->owed + overrun * 3 / 2;
	if (kind == FINDING_MISSED) {
		preemption->misses++;
		preemption->end -= smaller(preemption->end, landmark->seek_time);
	}
	return kind;
}

static enum finding_kind draw_level(struct preemption *preemption)
{
	struct scout *scout = &preemption->scout;
	u64 time = smaller(preemption->owed, QUIET_MAX);

	preemption->owed -= time;
	scout->has_place &= pursuit_hop(&scout->pursuit, time, preemption->quiet);
	return FINDING_MISSED;
}

/* One step of the search. Gives FINDING_MISSED if there must be another. */
static enum finding_kind advance(struct preemption *preemption)
{
	struct scout *scout = &preemption->scout;
	u64 now = pursuit_clock(&scout->pursuit);
	bool is_ahead = now >= preemption->scout.lead_at;

	/* The check should cover all that a follower will run through. */
	u64 wanted = is_ahead ? now - preemption->level_at + 2 * preemption->drift
			      : preemption->scout.lead_at - now;

	preemption->quiet = smaller(larger(wanted, QUIET_MIN), QUIET_MAX);

	/* Asked again each time, since the timeouts allow a follower to wait only so long. */
	if (ask(preemption, NULL) == FINDING_DECLINED)
		return FINDING_DECLINED;
	if (preemption->owed)
		return draw_level(preemption);
	if (landmark_choose(scout, preemption->quiet))
		return scout->is_ahead || scout->landmark.repeats ? propose(preemption)
								  : FINDING_MISSED;
	/* To some other place. */
	pursuit_run_free(&scout->pursuit, MILLISECOND);
	return FINDING_MISSED;
}

static void give_up(struct task *task)
{
	AUTO_FREE char *place = watch_describe(task);

	task_abort(task, STATUS_LOST,
		   "%s makes no call while a signal or another thread waits for it, and no point "
		   "was found at which every variant could be stopped",
		   place);
}

static enum finding_kind search(struct preemption *preemption, u64 stretch)
{
	struct pursuit *pursuit = &preemption->scout.pursuit;
	enum finding_kind kind = FINDING_MISSED;

	preemption->end = pursuit_clock(pursuit) + flow.setup.plan->timeout_ms * MILLISECOND +
			  STRETCHES_MAX * stretch;

	while (kind != FINDING_FOUND && kind != FINDING_DECLINED && !pursuit->is_over &&
	       !pursuit->task->tracee.dead && pursuit_clock(pursuit) < preemption->end)
		kind = advance(preemption);
	return kind;
}

static void read_polled(const struct scout *scout, u32 values[POLLED_MAX])
{
	fetch_forget(&scout->pursuit.task->tracee.fetched);
	for (size_t i = 0; i < POLLED_MAX && scout->polled[i]; i++)
		task_read(scout->pursuit.task, &values[i], scout->polled[i], sizeof(*values));
}

/* A task that counts was waiting all the same, if the others change what it polls. */
static void pass_turn(const struct scout *scout)
{
	struct task *task = scout->pursuit.task;
	u32 before[POLLED_MAX] = { 0 }, after[POLLED_MAX] = { 0 };

	if (scout->landmark.tethers)
		tether_tie(task);
	read_polled(scout, before);
	carry_pseudo(task, ROW_preempted, 0);
	read_polled(scout, after);
	if (task->tracee.dead)
		return;
	if (scout->landmark.repeats || scout->landmark.tethers ||
	    memcmp(before, after, sizeof(before)) != 0)
		watch_note_waiting(task);
	else
		watch_note_computing(task->process->group, scout->polls_one_place);
}

void leader_preempts(struct task *task)
{
	struct group *group = task->process->group;

	if (!trap_can_start(&task->tracee))
		return;
	AUTO_FREE struct preemption *preemption = must(calloc(1, sizeof(*preemption)));
	struct pursuit *pursuit = &preemption->scout.pursuit;
	u64 stretch = watch_stretch(task);

	*pursuit = (struct pursuit){ .task = task, .carry = carry_stop };
	preemption->drift =
		larger(smaller(stretch / 2, DRIFT_OF_SHORT_MAX), stretch / DRIFT_DIVISOR);
	preemption->level_at = preemption->begun_at = pursuit_clock(pursuit);
	preemption->scout.lead_at = preemption->level_at + preemption->drift;
	preemption->scout.rear = (s64)preemption->begun_at - (s64)preemption->drift;
	tether_cut(task);
	pursuit_begin(pursuit);
	enum finding_kind kind = search(preemption, stretch);
	bool has_called = pursuit->is_over;

	pursuit_end(pursuit);
	if (has_called || task->tracee.dead)
		return;
	if (kind == FINDING_DECLINED) {
		group->watch.ends_at = group_position(group) + 1;
	} else if (kind == FINDING_FOUND) {
		pass_turn(&preemption->scout);
	} else {
		give_up(task);
	}
}

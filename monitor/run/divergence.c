/* Brings both sides of a divergence to the leader's monitor, which logs it. */
#include "base/cleanup.h"
#include "monitor/run/internal.h"
#include "report/divergence.h"
#include "report/side.h"

/* The failure's divergence, with its place filled in. */
static Dmvx__Divergence placed(const struct failure *failure)
{
	Dmvx__Divergence divergence = failure->divergence;

	divergence.stream = failure->stream;
	divergence.task = failure->task ? failure->task->seat.task : SLOT_COUNT;

	return divergence;
}

static Dmvx__Side own_side(struct task *task)
{
	Dmvx__Side side = DMVX__SIDE__INIT;

	if (task && !task->tracee.dead)
		side_set_current_call(&side, task);
	return side;
}

void divergence_tell_leader(const struct failure *failure)
{
	const struct group *group = group_find(failure->stream);
	const struct control *control = group->control;
	Dmvx__Divergence whole = placed(failure), *divergence = &whole;
	Dmvx__Side own = whole.follower ? *whole.follower : own_side(failure->task);
	Dmvx__PastCall past[HISTORY_LENGTH], *history[HISTORY_LENGTH];
	Dmvx__Control message = DMVX__CONTROL__INIT;
	u64 count = control->history_count;

	divergence->follower = &own;
	divergence->history = history;
	for (u64 i = count - smaller(count, HISTORY_LENGTH); i < count; i++) {
		struct past_call call = control->history[i % HISTORY_LENGTH];
		Dmvx__PastCall *entry = &past[divergence->n_history];

		dmvx__past_call__init(entry);
		entry->row = (u32)call.row;
		entry->first_argument = call.first_argument;
		entry->result = call.result;
		history[divergence->n_history++] = entry;
	}
	side_set_process(&own, group, failure->task);
	message.body_case = DMVX__CONTROL__BODY_DIVERGENCE;
	message.divergence = divergence;
	peers_send(&message);
}

void divergence_report(const struct failure *failure)
{
	Dmvx__Divergence found = placed(failure);
	const Dmvx__Divergence *given = failure->described ? &failure->divergence : &found;
	Dmvx__Side none = DMVX__SIDE__INIT;
	Dmvx__Side leader = given->leader ? *given->leader : own_side(failure->task);
	Dmvx__Side follower = given->follower ? *given->follower : none;
	Dmvx__Divergence divergence = *given;
	struct group *group = group_find(given->stream);
	struct task *task = group && given->task < SLOT_COUNT ? group->tasks[given->task] : NULL;

	divergence.leader = &leader;
	divergence.follower = &follower;
	leader.site = NULL;
	leader.descriptor = NULL;
	side_set_process(&leader, group, task);
	if (task)
		side_set_leaders_call(&leader, task, given->moved_on);
	if (group && given->has_kept_position && leader.data_size <= KEPT_MAX) {
		side_set_data(&leader, group->buffer + given->kept_position % KEPT_SIZE,
			      leader.data_size);
		side_trim_data(&leader, &follower, SIDE_DATA_MAX);
	}
	AUTO_CLOSE int terminal = ending_open_terminal();

	log_alarm(run.log, "divergence", divergence_fields(&divergence, run.policy->log_data),
		  terminal);
}

/* What the leader's own monitor has found, while it waits for a follower's side of it. */
static struct {
	Dmvx__Divergence divergence;
	Dmvx__Side leader;
	ev_timer patience;
} inquiry;

static void decide_described(const Dmvx__Divergence *divergence)
{
	run_decide(&(struct failure){ .kind = FAILURE_DIVERGENCE,
				      .stream = divergence->stream,

				      .divergence = *divergence,
				      .described = true });
}

void divergence_conclude(void)
{
	if (run.inquiring)
		decide_described(&inquiry.divergence);
}

void divergence_heard(const Dmvx__Divergence *divergence)
{
	if (run.inquiring)
		inquiry.divergence.follower = divergence->follower;
	decide_described(run.inquiring ? &inquiry.divergence : divergence);
}

static void patience_ended(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	divergence_conclude();
}

void divergence_inquire(const struct failure *failure)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Inquiry question = DMVX__INQUIRY__INIT;

	run.inquiring = true;
	inquiry.leader = own_side(failure->task);
	inquiry.divergence = placed(failure);
	inquiry.divergence.leader = &inquiry.leader;
	question.stream = inquiry.divergence.stream;
	question.task = inquiry.divergence.task;
	message.body_case = DMVX__CONTROL__BODY_INQUIRY;
	message.inquiry = &question;
	peers_send(&message);
	ev_now_update(run.loop);
	ev_timer_init(&inquiry.patience, patience_ended, (double)run_patience_ms() / 1000, 0);
	ev_timer_start(run.loop, &inquiry.patience);
	fibers_stop();
}

void divergence_inquired(const Dmvx__Inquiry *question)
{
	struct group *group = group_find(question->stream);
	struct failure failure = { .kind = FAILURE_OWN, .status = STATUS_DIVERGED };

	ending_freeze();
	if (group)
		failure = failure_diverged(
			group, group->tasks[question->task % SLOT_COUNT] ?: group_holder(group),
			DMVX__DIVERGENCE__KIND__TAMPER, NULL);
	run_decide(&failure);
}

/* Whom a report shows: the holder of the turn, or if that word cannot be trusted, any task. */
static struct task *group_suspect(const struct group *group)
{
	struct task *task = group_holder(group);

	for (u32 slot = 0; !task && slot < group->slots_used; slot++)
		task = group->tasks[slot];
	return task;
}

void divergence_wrecked(struct group *group, const char *detail)
{
	struct failure failure = failure_diverged(group, group_suspect(group),
						  DMVX__DIVERGENCE__KIND__TAMPER, detail);

	ending_freeze(); /* A task that runs has no backtrace. */
	failure.wrecked = true;
	run_decide(&failure);
}

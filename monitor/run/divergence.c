/* Brings both sides of a divergence to the leader's monitor, which logs it. */
#include "base/cleanup.h"
#include "monitor/run/blame.h"
#include "monitor/run/cores.h"
#include "monitor/run/internal.h"
#include "monitor/run/mapped-files.h"
#include "monitor/run/recovery.h"
#include "policy/advice.h"
#include "report/divergence.h"
#include "report/finding.h"
#include "report/side.h"

/* More output than this could keep an alarm waiting on a slow link. */
#define ALARM_DATA_MAX (16 * KIB)

/* In periods of run_patience_ms(). A follower that has just raised an alarm is surely at work. */
#define EXPLANATION_PERIODS 5

/* The failure's divergence, with its place filled in. */
static Dmvx__Divergence placed(const struct failure *failure)
{
	Dmvx__Divergence divergence = failure->divergence;

	divergence.stream = failure->stream;
	divergence.task = failure->task ? failure->task->seat.task : SLOT_COUNT;
	MESSAGE_SET(&divergence, position, failure->position);
	return divergence;
}

static Dmvx__Side own_side(struct task *task)
{
	Dmvx__Side side = DMVX__SIDE__INIT;

	if (task && !task->tracee.dead)
		side_set_current_call(&side, task);
	return side;
}

static void send_divergence(Dmvx__Divergence *divergence)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;

	message.body_case = DMVX__CONTROL__BODY_DIVERGENCE;
	message.divergence = divergence;
	peers_send(&message);
}

static Dmvx__Side without_long_data(const Dmvx__Side *whole)
{
	Dmvx__Side side = whole ? *whole : (Dmvx__Side)DMVX__SIDE__INIT;

	side.has_data &= side.data.len <= ALARM_DATA_MAX;
	return side;
}

/*
 * The leader serves clients until it hears of the divergence, and reading debug information takes
 * up to half a second. So it is first sent what is at hand, which will do for a report if need be.
 */
static void send_alarm(const Dmvx__Divergence *divergence)
{
	Dmvx__Divergence alarm = *divergence;
	Dmvx__Side leader = without_long_data(divergence->leader);
	Dmvx__Side follower = without_long_data(divergence->follower);

	alarm.leader = divergence->leader ? &leader : NULL;
	alarm.follower = &follower;
	MESSAGE_SET(&alarm, unexplained, true);
	send_divergence(&alarm);
}

/* What its core shows: a fault's, or else one that says that the process was only stopped. */
static int signal_of(const Dmvx__Side *side)
{
	struct reader entry = { .at = side->entry.data, .left = side->entry.len };

	return side->has_row && side->row == ROW_fault ? (int)get_number(&entry) : SIGTRAP;
}

void divergence_tell_leader(const struct failure *failure)
{
	const struct group *group = group_find(failure->stream);
	const struct control *control = group->control;
	Dmvx__Divergence whole = placed(failure), *divergence = &whole;
	Dmvx__Side own = whole.follower ? *whole.follower : own_side(failure->task);
	Dmvx__PastCall past[HISTORY_LENGTH], *history[HISTORY_LENGTH];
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
	send_alarm(divergence);
	side_set_backtrace(&own, failure->task);
	if (divergence->finding) {
		finding_trim_backtrace(&own);
		divergence->finding = task_keep(
			failure->task, finding_symbolise(whole.finding, failure->task->tracee.tid));
	}
	cores_send(failure->task, signal_of(&own));
	send_divergence(divergence);
	backtrace_free(&own);
}

/* Adds what only the leader's host knows. Whatever a follower has put there is dropped. */
static void complete_leader(Dmvx__Divergence *divergence, struct group *group, struct task *task)
{
	Dmvx__Side *leader = divergence->leader;

	side_set_process(leader, group, task);
	leader->backtrace = NULL;
	leader->site = NULL;
	leader->changed_file = NULL;
	if (task && !task->tracee.dead) {
		side_set_backtrace(leader, task);
		leader->changed_file = mapped_files_find_changed(task);
		if (divergence->moved_on)
			side_set_site(leader, task);
	}
	if (group && divergence->has_kept_position && leader->data_size <= KEPT_MAX) {
		side_set_data(leader, group->buffer + divergence->kept_position % KEPT_SIZE,
			      leader->data_size);
		side_trim_data(leader, divergence->follower, SIDE_DATA_MAX);
	}
}

static void release_leader(Dmvx__Side *leader)
{
	backtrace_free(leader);
	dmvx__frame__free_unpacked(leader->site, NULL);
	free(leader->descriptor);
	free(leader->changed_file);
}

/* The program that was started may be only a wrapper, such as apache2ctl. */
static void advise_policy(json_t *fields, const char *executable)
{
	AUTO_FREE char *own = executable ? shipped_advice(executable, run.policy_name) : NULL;
	const char *policy = run.shipped_policy ?: own;

	if (policy)
		json_object_set_new(fields, "shipped_policy", log_text(policy));
}

static json_t *describe(Dmvx__Divergence *divergence)
{
	struct task_place place = { divergence->stream, divergence->task, divergence->position };
	struct group *group = group_find(place.stream);
	struct task *task = group && place.task < SLOT_COUNT ? group->tasks[place.task] : NULL;
	int fd = side_descriptor(divergence->leader);
	/* Before the history is taken, so that this shows any close that came first. */
	char *present = task && !task->tracee.dead && fd >= 0
				? descriptor_describe(task->process->pid, fd)
				: NULL;
	struct history history = history_take(place.stream);

	/* A leader that went on may have closed it, and given its number to a later connection. */
	divergence->leader->descriptor = fd >= 0 && divergence->moved_on
						 ? blame_descriptor(&history, place, fd, present)
						 : present;
	complete_leader(divergence, group, task);
	json_t *fields = divergence_fields(divergence, run.policy->log_data);

	const struct ledger_item *input =
		blame_client(fields, &history, place,
			     divergence->kind == DMVX__DIVERGENCE__KIND__DATA ||
				     divergence->kind == DMVX__DIVERGENCE__KIND__ARGUMENT);

	onlookers_report(fields, divergence, divergence->leader->pid, place.stream, input);
	advise_policy(fields, divergence->leader->executable);
	cores_gather(fields, place.stream, task, signal_of(divergence->leader));
	release_leader(divergence->leader);
	free(history.ledger);
	return fields;
}

static u64 reported;

u64 divergences_count(void)
{
	return reported;
}

void divergence_report(const struct failure *failure)
{
	Dmvx__Divergence divergence = failure->described ? failure->divergence : placed(failure);
	Dmvx__Side leader = divergence.leader ? *divergence.leader : own_side(failure->task);
	Dmvx__Side follower = divergence.follower ? *divergence.follower : own_side(NULL);

	divergence.leader = &leader;
	divergence.follower = &follower;
	reported++;
	json_t *fields = describe(&divergence);
	AUTO_CLOSE int terminal = ending_open_terminal();

	recovery_note_report(fields);
	log_alarm(run.log, "divergence", fields, terminal);
}

/* What the leader knows of a divergence, while it waits for a follower to say more. */
static struct {
	Dmvx__Divergence divergence;
	Dmvx__Side leader;
	Dmvx__Divergence *alarm; /* A copy of a follower's, unless the leader found it itself. */
	ev_timer patience;
} inquiry;

static void decide(const Dmvx__Divergence *divergence, bool described)
{
	run_decide(&(struct failure){ .kind = FAILURE_DIVERGENCE,
				      .stream = divergence->stream,
				      .position = divergence->position,
				      .divergence = *divergence,
				      .described = described });
}

static void decide_described(const Dmvx__Divergence *divergence)
{
	Dmvx__Divergence *alarm = inquiry.alarm;

	run.inquiring = false;
	inquiry.alarm = NULL;
	ev_timer_stop(run.loop, &inquiry.patience);
	decide(divergence, true);
	dmvx__divergence__free_unpacked(alarm, NULL);
}

void divergence_conclude(void)
{
	if (run.inquiring)
		decide_described(inquiry.alarm ?: &inquiry.divergence);
}

static void patience_ended(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)timer, (void)events;
	divergence_conclude();
}

static void await_follower(unsigned periods)
{
	run.inquiring = true;
	ev_now_update(run.loop);
	ev_timer_init(&inquiry.patience, patience_ended,
		      (double)(periods * run_patience_ms() + cores_patience_ms()) / 1000, 0);
	ev_timer_start(run.loop, &inquiry.patience);
}

static void await_explanation(const Dmvx__Divergence *alarm)
{
	size_t size = dmvx__divergence__get_packed_size(alarm);
	AUTO_FREE u8 *packed = must(malloc(size));

	dmvx__divergence__pack(alarm, packed);
	inquiry.alarm = must(dmvx__divergence__unpack(NULL, size, packed));
	await_follower(EXPLANATION_PERIODS);
}

/* Only the first alarm counts: any later one finds the leader already waiting. */
static void alarm_heard(const Dmvx__Divergence *alarm)
{
	if (run.inquiring)
		return;
	/* Then nothing will be stopped, so there is nothing to decide before the report. */
	if (run.policy->on_divergence == ON_DIVERGENCE_DETACH)
		await_explanation(alarm);
	else
		decide(alarm, false);
}

void divergence_heard(const Dmvx__Divergence *divergence)
{
	if (divergence->unexplained) {
		alarm_heard(divergence);
	} else if (run.inquiring && !inquiry.alarm) {
		inquiry.divergence.follower = divergence->follower;
		decide_described(&inquiry.divergence);
	} else {
		decide_described(divergence);
	}
}

static void ask_followers(const struct failure *failure)
{
	Dmvx__Control message = DMVX__CONTROL__INIT;
	Dmvx__Inquiry question = DMVX__INQUIRY__INIT;

	inquiry.leader = own_side(failure->task);
	inquiry.divergence = placed(failure);
	inquiry.divergence.leader = &inquiry.leader;
	question.stream = inquiry.divergence.stream;
	question.task = inquiry.divergence.task;
	message.body_case = DMVX__CONTROL__BODY_INQUIRY;
	message.inquiry = &question;
	peers_send(&message);
	await_follower(1);
}

void divergence_inquire(const struct failure *failure)
{
	if (failure->divergence.unexplained)
		await_explanation(&failure->divergence);
	else
		ask_followers(failure);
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

/* The watch: at a fast tick, and only while needed, it looks at tasks that others wait for. */
#include <stdlib.h>
#include <time.h>

#include "base/order.h"
#include "monitor/tasks/internal.h"
#include "monitor/trace/trap.h"

#define CLOSE_SECONDS 0.004
#define STEPS_PER_TICK 64
#define PROBE_AFTER_MAX 256

/* Each preemption of a task that was not just waiting quadruples it, until there is calm. */
#define PATIENCE_MIN (16 * MILLISECOND)
#define PATIENCE_MAX (2048 * MILLISECOND)
#define PATIENCE_MAX_IF_POLLING (256 * MILLISECOND)
#define CALM_SECONDS 8
/* Of processor time, so that a loaded host makes no difference. */
#define OFTEN_SECONDS 1.0

/* Calls for attention to groups that do not exist yet. They are few, as each fork is agreed. */
static struct {
	u32 stream;
	u64 position;
} early[1024];

static LIST_HEAD(, group) watched;

/* A landmark is an instruction, so the variants must have the same ones. */
static bool can_preempt(const struct group *group)
{
	const struct plan *plan = tasks.setup.plan;

	return stubs_are_supported && !plan->follower && !plan->any_builds && !plan->mixed_isas &&
	       group->watch.ends_at != group_position(group) + 1;
}

u64 watch_clock(const struct task *task)
{
	struct timespec time = { 0 };
	clockid_t clock;

	if (!clock_getcpuclockid(task->process->pid, &clock))
		clock_gettime(clock, &time);
	return (u64)time.tv_sec * 1000 * MILLISECOND + (u64)time.tv_nsec / 1000;
}

static u64 patience_of(const struct watch *watch)
{
	bool is_calm = ev_now(tasks.setup.loop) - watch->preempted_at > CALM_SECONDS;

	return is_calm ? PATIENCE_MIN : watch->patience;
}

static u64 time_still(const struct task *task)
{
	const struct watch *watch = &task->process->group->watch;
	u64 now = watch->still_since ? watch_clock(task) : 0;

	return now > watch->still_since ? now - watch->still_since : 0;
}

bool watch_wants_preempted(const struct task *task)
{
	const struct group *group = task->process->group;

	return can_preempt(group) && !group->watch.pursuit && group_holder(group) == task &&
	       !load_acquire(&task->seat.slot->in_call) &&
	       group->watch.position == group_position(group) &&
	       time_still(task) > patience_of(&group->watch);
}

/* The watch may have begun long after the stretch did, but the timeouts' slow tick has seen that.
 */
u64 watch_stretch(const struct task *task)
{
	const struct group *group = task->process->group;
	bool is_timed = group->progress.position == group_position(group);

	return larger(time_still(task), is_timed ? group->progress.computing * MILLISECOND : 0);
}

static double seconds_spent(const struct task *task)
{
	return (double)watch_clock(task) / 1e6;
}

bool watch_waits_often(const struct task *task)
{
	return task->tether.waited_at > 0 &&
	       seconds_spent(task) - task->tether.waited_at < OFTEN_SECONDS;
}

void watch_note_waiting(struct task *task)
{
	struct watch *watch = &task->process->group->watch;

	if (!task->tether.pc && !watch_waits_often(task))
		task->tether.length = 0;
	watch->patience = 0;
	watch->preempted_at = ev_now(tasks.setup.loop);
	task->tether.waited_at = seconds_spent(task);
}

void watch_note_computing(struct group *group, bool may_be_waiting)
{
	struct watch *watch = &group->watch;
	u64 most = may_be_waiting ? PATIENCE_MAX_IF_POLLING : PATIENCE_MAX;

	watch->patience = smaller(larger(4 * patience_of(watch), PATIENCE_MIN), most);
	watch->preempted_at = ev_now(tasks.setup.loop);
}

char *watch_describe(const struct task *task)
{
	Dmvx__Side side = DMVX__SIDE__INIT;

	side.backtrace = must(malloc(sizeof(void *)));
	side.n_backtrace = 1;
	const Dmvx__Frame *frame = *side.backtrace =
		backtrace_locate(task->tracee.tid, registers_pc(&task->tracee.site));
	char *text = text_format("thread %d of %s, in %s at %s+%#lx,", task->leader_tid,
				 task->process->executable, frame->function ?: "a function",
				 frame->module ?: "0", frame->offset);

	backtrace_free(&side);
	return text;
}

/* Interrupts a busy task to see if it spins. The longer it has computed, the less often. */
void watch_probe(struct group *group)
{
	struct watch *watch = &group->watch;
	struct task *task = group_busy_task(group);

	if (!task || watch->pursuit)
		return;
	if (!watch->still_since)
		watch->still_since = watch_clock(task);
	if (++watch->ticks <= watch->probe_after && !watch_wants_preempted(task))
		return;
	watch->ticks = 0;
	watch->probe_after =
		(unsigned)smaller(larger(2UL * watch->probe_after, 2), PROBE_AFTER_MAX);
	tracee_interrupt(&task->tracee);
}

static void close_tick(struct ev_loop *loop, ev_timer *timer, int events)
{
	struct group *group, *next;

	(void)events;
	LIST_FOREACH_SAFE (group, &watched, watch.link, next) {
		struct watch *watch = &group->watch;

		if (watch->position != group_position(group)) {
			watch->position = group_position(group);
			watch->still_since = watch->ticks = watch->still_ticks = 0;
			watch->probe_after = tasks.setup.role->first_probe_after;
		}
		watch->on = tasks.setup.role->look(group);
		if (!watch->on)
			LIST_REMOVE(group, watch.link);
	}
	if (LIST_EMPTY(&watched))
		ev_timer_stop(loop, timer);
}

void watch_closely(struct group *group)
{
	static ev_timer timer;

	if (!group->watch.on)
		LIST_INSERT_HEAD(&watched, group, watch.link);
	group->watch.on = true;
	group->watch.quiet_ticks = 0;
	if (ev_is_active(&timer))
		return;
	ev_timer_init(&timer, close_tick, CLOSE_SECONDS, CLOSE_SECONDS);
	ev_timer_start(tasks.setup.loop, &timer);
}

void watch_signal(struct tracee *tracee)
{
	struct task *task = (struct task *)tracee;

	if (!task->process->group)
		return;
	store_release(&task->seat.slot->signal_deferred, true);
	watch_closely(task->process->group);
}

bool watch_finds_spin(struct task *task)
{
	struct watch *watch = &task->process->group->watch;
	u64 steps = larger(watch->probe_after * STEPS_PER_TICK, tasks.setup.role->spin_steps_min);

	/* Stepping would pass over a tether unseen, and only a landmark can tie one. */
	if (task->tether.pc || (can_preempt(task->process->group) && watch_waits_often(task)))
		return false;
	/* A landmark finds a long cycle at less cost than stepping does. */
	if (can_preempt(task->process->group))
		steps = STEPS_PER_TICK;
	if (load_acquire(&task->seat.slot->in_call) || !tracee_find_spin(&task->tracee, steps))
		return false;
	watch->probe_after = 0;
	watch_note_waiting(task);
	return true;
}

void watch_call_attention(const struct group *group)
{
	peers_send_mark(DMVX__CONTROL__BODY_ATTENTION,
			(Dmvx__Mark){ .stream = group->stream,
				      .has_position = true,
				      .position = group_position(group) });
}

void watch_tell_checked(struct group *group)
{
	struct watch *watch = &group->watch;
	u64 position = group_position(group);

	if (position >= watch->attention)
		store_release(&group->control->awaited, 0);
	if (watch->told >= smaller(position, watch->attention))
		return;
	watch->told = position;
	peers_send_mark(DMVX__CONTROL__BODY_CHECKED, (Dmvx__Mark){ .stream = group->stream,
								   .has_position = true,
								   .position = position });
}

/* The leader can ask about a child that this follower has yet to fork, and so has no group for. */
void watch_attend(u32 stream, u64 position)
{
	struct group *group = group_find(stream);

	if (group) {
		group->watch.attention = larger(group->watch.attention, position);
		shared_swap(&group->control->awaited, group->watch.attention);
		watch_tell_checked(group);
		watch_closely(group);
		tasks.setup.role->look(group);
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

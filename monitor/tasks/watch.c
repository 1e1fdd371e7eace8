/* The watch: at a fast tick, and only while needed, it looks at tasks that others wait for. */
#include "base/order.h"
#include "monitor/tasks/internal.h"

#define CLOSE_SECONDS 0.004
#define STEPS_PER_TICK 64
#define PROBE_AFTER_MAX 256

/* Calls for attention to groups that do not exist yet. They are few, as each fork is agreed. */
static struct {
	u32 stream;
	u64 position;
} early[1024];

static LIST_HEAD(, group) watched;

/* Interrupts a busy task to see if it spins. The longer it has computed, the less often. */
void watch_probe(struct group *group)
{
	struct watch *watch = &group->watch;
	struct task *task = group_busy_task(group);

	if (!task || ++watch->ticks <= watch->probe_after)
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
			watch->ticks = 0;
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

	if (load_acquire(&task->seat.slot->in_call) || !tracee_find_spin(&task->tracee, steps))
		return false;
	watch->probe_after = 0;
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

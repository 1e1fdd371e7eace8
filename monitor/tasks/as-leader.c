/* The leader's groups. Tasks ask for the turn, and the stream ends where the variant has written.
 */
#include "base/cleanup.h"
#include "base/order.h"
#include "engine/passing.h"
#include "monitor/tasks/internal.h"

#define QUIET_TICKS 25
#define HELD_TICKS_MAX 2

static u64 position(const struct cursors *cursors)
{
	return load_acquire(&cursors->head);
}

static bool claim_turn(struct task *seated)
{
	/* Only a stray write leaves the turn with a task that does not exist. */
	if (group_turn_is_astray(seated->process->group))
		turn_give(&seated->call, seated->seat.task);
	if (turn_ask(&seated->call))
		return true;
	watch_closely(seated->process->group);
	return false;
}

static void pass_turn(struct group *group, struct task *task)
{
	(void)group;
	turn_release(&task->call);
}

static void emptied(struct group *group, const struct process *last)
{
	group->last_pid = last->pid;
	group->last_executable = last->executable ? strdup(last->executable) : NULL;
	group_flush(group);
	group_check_finished(group);
}

/* Rather than waiting for a processor, after which its call will soon be over. */
static bool is_asleep(const struct task *task)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&task->tracee, "stat");
	char line[256];
	const char *name_end = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	return task->tracee.halted || (name_end && (name_end[2] == 'S' || name_end[2] == 'D'));
}

/* The holder's own threads are about to be halted too. */
static bool is_wanted_elsewhere(const struct group *group, const struct task *holder)
{
	for (u32 slot = 0; slot < group->slots_used; slot++) {
		const struct task *task = group->tasks[slot];

		if (task && task->process != holder->process && !task->tracee.halted &&
		    load_acquire(&group->control->wanting[slot / 64]) >> slot % 64 & 1)
			return true;
	}
	return false;
}

void watch_halt(struct task *task)
{
	if (!task->tracee.runs_on)
		return;
	task->tracee.runs_on = false;
	ptrace(PTRACE_INTERRUPT, task->tracee.tid, NULL, NULL);
}

/*
 * Job control has halted the holder. If it was only given the turn in its sleep, that is undone,
 * and it asks again once it is continued. Otherwise it runs on to where it can pass the turn. The
 * others cannot tell, since they do not run until then.
 */
static void relieve_halted(struct group *group, struct task *holder)
{
	if (load_acquire(&holder->seat.slot->awaits_turn)) {
		turn_withdraw(&holder->seat);
		turn_release(&(struct call){ .seat = &holder->seat });
		turn_ring(holder->seat.slot);
		return;
	}
	holder->tracee.runs_on = true;
	holder->tracee.halted = false;
	group->watch.runner = holder->seat.task + 1;
	store_release(&holder->seat.slot->recalled, true);
	ptrace(PTRACE_INTERRUPT, holder->tracee.tid, NULL, NULL);
}

static void halt_runner(struct group *group, const struct task *holder)
{
	struct watch *watch = &group->watch;
	struct task *runner = watch->runner ? group->tasks[watch->runner - 1] : NULL;

	if (runner && runner == holder && turn_is_wanted(group->control))
		return;
	if (runner)
		watch_halt(runner);
	watch->runner = 0;
}

/* Others want the turn. */
static void press(struct group *group, struct task *holder)
{
	struct watch *watch = &group->watch;
	u64 turn = load_acquire(&group->control->turn);

	watch->held_ticks = (turn | TURN_LENT) == watch->turn ? watch->held_ticks + 1 : 0;
	watch->turn = turn | TURN_LENT;
	if (turn & TURN_LENT && watch->still_ticks >= HELD_TICKS_MAX && is_asleep(holder))
		shared_replace(&group->control->turn, turn, 0);
	else if (holder->tracee.halted && !(turn & TURN_LENT) && is_wanted_elsewhere(group, holder))
		relieve_halted(group, holder);
	else if (watch->held_ticks >= HELD_TICKS_MAX)
		store_release(&holder->seat.slot->recalled, true);
}

static bool look(struct group *group)
{
	struct task *holder = group_holder(group);
	bool is_wanted = turn_is_wanted(group->control);

	halt_runner(group, holder);
	/* A task that is only visiting has its seat in another group. */
	if (is_wanted && holder && holder->process->group == group)
		press(group, holder);
	else
		group->watch.held_ticks = 0;
	if (is_wanted && !load_acquire(&group->control->turn))
		turn_offer(group->control);
	if (is_wanted || (holder && holder->tracee.signals.deferred)) {
		group->watch.quiet_ticks = 0;
		group->watch.still_ticks++;
		watch_probe(group);
	}
	if (++group->watch.quiet_ticks < QUIET_TICKS)
		return true;
	shared_swap(&group->control->watched, 0);
	return turn_is_wanted(group->control);
}

const struct group_role groups_as_leader = {
	.position = position,
	.admit = turn_take,
	.claim_turn = claim_turn,
	.pass_turn = pass_turn,
	.emptied = emptied,
	.look = look,
	.first_probe_after = 1,
	.takes_signals = true,
	.may_kill = true,
};

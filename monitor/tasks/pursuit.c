#include "monitor/tasks/pursuit.h"

#include "base/order.h"
#include "monitor/tasks/internal.h"

#define RETRY_SECONDS 0.001

void pursuit_begin(struct pursuit *pursuit)
{
	struct task *task = pursuit->task;

	task->process->group->watch.pursuit = pursuit;
	store_release(&task->seat.slot->recalled, true);
}

void pursuit_end(struct pursuit *pursuit)
{
	struct task *task = pursuit->task;

	if (pursuit->is_over)
		return;
	pursuit->is_over = true;
	trap_close(&task->tracee, &pursuit->trap);
	task->process->group->watch.pursuit = NULL;
	store_release(&task->seat.slot->recalled, task->tracee.runs_on);
}

u64 pursuit_clock(const struct pursuit *pursuit)
{
	return watch_clock(pursuit->task);
}

void pursuit_move_trap(struct pursuit *pursuit, enum trap_kind kind, u64 address)
{
	trap_close(&pursuit->task->tracee, &pursuit->trap);
	pursuit->trap = (struct trap){ .kind = kind, .address = address, .left = 1 };
}

static void interrupt(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)events;
	tracee_interrupt(timer->data);
}

/* It repeats, since a task cannot be stopped just anywhere. */
static void start_timer(ev_timer *timer, struct tracee *tracee, u64 time)
{
	ev_timer_init(timer, interrupt, (double)time / 1e6, RETRY_SECONDS);
	timer->data = tracee;
	ev_now_update(tasks.setup.loop);
	ev_timer_start(tasks.setup.loop, timer);
}

static enum stop run_for(struct pursuit *pursuit, u64 time)
{
	struct tracee *tracee = &pursuit->task->tracee;
	ev_timer timer;

	if (pursuit->trap.kind == TRAP_STUB && !trap_open(tracee, &pursuit->trap))
		return tracee->dead ? STOP_DEAD : STOP_FAULT;
	start_timer(&timer, tracee, time);
	enum stop stop = trap_run(tracee, &pursuit->trap);

	ev_timer_stop(tasks.setup.loop, &timer);
	return stop;
}

/* The call may be a private one, after which the pursuit goes on. Any other must find no trap. */
static void meet_call(struct pursuit *pursuit)
{
	struct task *task = pursuit->task;
	struct tracee *tracee = &task->tracee;
	enum stop stop;
	ev_timer timer;

	trap_close(tracee, &pursuit->trap);
	pursuit->trap.counted = false;
	start_timer(&timer, tracee, MILLISECOND); /* In case the fault does not come again. */
	do {
		registers_set(tracee->tid, &tracee->site);
		tracee->running = true;
		stop = tracee_continue(tracee, PTRACE_CONT, 0);
		tracee->running = tracee->probe = false;
		tracee->site = tracee->now;
	} while (stop == STOP_INTERRUPT && !trap_can_start(tracee));
	ev_timer_stop(tasks.setup.loop, &timer);
	if (stop != STOP_INTERRUPT)
		pursuit->carry(task, stop);
	if (!pursuit->is_over)
		tracee->at_call = false;
}

enum chase pursuit_run(struct pursuit *pursuit, u64 time)
{
	struct task *task = pursuit->task;
	u64 start = pursuit_clock(pursuit), spent = 0;

	while (!pursuit->is_over && !task->tracee.dead) {
		if (spent >= time)
			return CHASE_TIME_UP;
		enum stop stop = run_for(pursuit, time - spent);

		if (stop == STOP_STEP)
			return CHASE_SPRUNG;
		if (stop == STOP_FAULT)
			return CHASE_NO_TRAP;
		if (stop == STOP_CALL)
			meet_call(pursuit);
		spent = pursuit_clock(pursuit) - start;
	}
	return CHASE_OVER;
}

enum chase pursuit_run_free(struct pursuit *pursuit, u64 time)
{
	enum trap_kind kind = pursuit->trap.kind;

	pursuit->trap.kind = TRAP_NONE;
	pursuit->trap.counted = false;
	enum chase chase = pursuit_run(pursuit, time);

	pursuit->trap.kind = kind;
	return chase;
}

bool pursuit_next_visit(struct pursuit *pursuit, u64 patience)
{
	pursuit->trap.left = 1;
	return pursuit_run(pursuit, patience) == CHASE_SPRUNG;
}

bool pursuit_hop(struct pursuit *pursuit, u64 time, u64 patience)
{
	pursuit_run_free(pursuit, time);
	return pursuit_next_visit(pursuit, patience);
}

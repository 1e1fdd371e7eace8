#include "monitor/flow/touches.h"

#include <sched.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "engine/touch.h"
#include "monitor/calls/mappings.h"
#include "monitor/flow/crews.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/preempt.h"
#include "monitor/mapped/crew.h"

/* The leader's monitor reviews a process after this many touches. A repeated fault counts more. */
#define BUDGET 4096
#define COST_OF_FAULT 200

/* With less processor time than this for each, ordering touches is most of what a process does. */
#define DENSE_SECONDS_PER_TOUCH 150e-9

/*
 * A process that spins on a lock looks dense too, until the lock's holder runs again. So each dense
 * review only adds to a debt, and pauses the process. Time, and other reviews, pay the debt off.
 */
#define DEBT_MAX 128
#define SECONDS_TO_PAY_ONE 0.02
#define PAUSE_SECONDS 0.0005

/* Of processor time. Less may be an ordinary scan of that memory, which ends by itself. */
#define SIGNAL_WAIT_SECONDS 0.05

#define POLL_SECONDS 0.0005

/* A probe undoes every patch, and nobody waits for this task but a signal. So that can wait. */
#define STRETCH_BEFORE_PROBE (250 * MILLISECOND)

static struct touch *touch_of(const struct task *task)
{
	return &task->process->group->control->touch;
}

static bool is_guarded(const struct task *task, u64 address)
{
	return guard_overlaps(task->process, (struct range){ address, address + 1 });
}

/* A string function's touch would otherwise last until it returns. */
static void end_touch(struct task *task)
{
	struct touch *touch = touch_of(task);

	if (!touch->holds)
		return;
	if (touch->return_slot)
		task_write(task, touch->return_slot, &touch->return_address, sizeof(u64));
	crew_wake(touch_finish(&task->call, crew_of(task->process)->order));
}

static bool changes_guarded_mapping(struct task *task)
{
	const struct call *call = &task->call;
	struct range ranges[2];

	call_unmaps(call, ranges);
	if (call->row->flags & ROW_RANGE && call->row->hook != HOOK_MMAP)
		ranges[0] =
			pages_at(argument(call, MAP_ARG_ADDRESS), argument(call, MAP_ARG_LENGTH));
	if (!guard_overlaps(task->process, ranges[0]) && !guard_overlaps(task->process, ranges[1]))
		return false;
	return call->decoded.row != ROW_munmap || !guard_forget(task, ranges[0]);
}

static void review(struct task *task)
{
	struct density *density = crew_density(task->process), last = *density;
	double touches = ((double)BUDGET - touch_of(task)->budget) /
			 (task->tracee.signals.deferred ? COST_WITH_SIGNAL : 1);

	density->processor_time = (double)watch_clock(task) / 1e6;
	density->time = ev_time();
	density->signal_since =
		task->tracee.signals.deferred
			? (last.signal_since > 0 ? last.signal_since : density->processor_time)
			: 0;
	bool is_dense =
		density->processor_time - last.processor_time < touches * DENSE_SECONDS_PER_TOUCH;

	density->debt += (is_dense ? 1 : -1) - (density->time - last.time) / SECONDS_TO_PAY_ONE;
	density->debt = density->debt > 0 ? density->debt : 0;
	touch_of(task)->budget = BUDGET;
	if (density->debt > DEBT_MAX)
		crews_fall_back(task, "they use that memory too densely");
	else if (density->signal_since > 0 &&
		 density->processor_time - density->signal_since > SIGNAL_WAIT_SECONDS)
		crews_fall_back(task, "one of them kept using that memory while a signal waited");
	else if (is_dense)
		fiber_sleep(PAUSE_SECONDS);
}

/* When such a process dies, the kernel must reach the mutex by the program's own address. */
static bool takes_robust_mutex(const struct task *task)
{
	struct {
		u64 next, offset, pending;
	} head;
	u64 list = 0, size;

	return !task->seat.plan->follower &&
	       !syscall(SYS_get_robust_list, task->tracee.tid, &list, &size) &&
	       task_read(task, &head, list, sizeof(head)) && is_guarded(task, head.pending);
}

/* A follower that is not told to fall back has a fault that the leader does not have. */
static bool give_up(struct task *task, const char *why)
{
	tracee_park(&task->tracee);
	end_touch(task);
	crews_fall_back(task, why);
	return !crew_is_guarded(task->process) || task->tracee.dead;
}

static bool take_first_fault(struct task *task)
{
	bool is_repeat;

	if (takes_robust_mutex(task))
		return give_up(task, "they keep a robust mutex in that memory");
	if (!detour_enter(task, &is_repeat)) {
		AUTO_FREE char *place = watch_describe(task);

		notice("%s uses shared memory with an instruction that gets no detour", place);
		return give_up(task, "they use that memory in a way that dmvx cannot order");
	}
	touch_of(task)->budget -= is_repeat ? COST_OF_FAULT : 0;
	return true;
}

static void settle(struct task *task, enum touch_refusal refusal)
{
	tracee_park(&task->tracee);
	if (task->seat.plan->follower)
		crews_follow_refusal(task);
	else if (shared_swap(&task->seat.slot->recalled, false))
		watch_halt(task);
	else if (refusal == REFUSAL_REVIEW)
		review(task);
	else
		crews_fall_back(task,
				"their order has been overwritten"); /* Or it is closed already. */
}

static bool poll_order(struct call *call, u32 *word, u32 seen)
{
	if (load_acquire(word) == seen)
		fiber_sleep(POLL_SECONDS);
	return !task_of(call)->tracee.dead;
}

static bool span_call(struct task *task)
{
	enum touch_refusal refusal;

	if (!touch_can_span(&task->call))
		return false;
	carry_abandon_search(task);
	while (crew_is_guarded(task->process) && !task->tracee.dead &&
	       (refusal = touch_span(&task->call, crew_of(task->process)->order, poll_order)))
		settle(task, refusal);
	return true;
}

void touches_before_call(struct task *task)
{
	struct call *call = &task->call;

	if (!crew_is_guarded(task->process))
		return;
	crew_density(task->process)->signal_since = 0;
	if (!touch_of(task)->spans_call)
		end_touch(task);
	/* Patching a call's site takes decoding the function around it. */
	if (site_is_due(task))
		detours_unpatch(task);
	if (call->row->hook == HOOK_CLONE && argument(call, 0) & CLONE_VM)
		crews_fall_back(task, "one of them has started a thread, or used vfork");
	else if (changes_guarded_mapping(task))
		crews_fall_back(task, "one of them has changed how that memory is mapped");
	else if (touch_is_in_call(call) && !span_call(task))
		crews_fall_back(task, "one of them has passed that memory to a system call");
}

void touches_after_call(struct task *task)
{
	if (crew_is_guarded(task->process) && !task->tracee.dead)
		end_touch(task);
}

bool touches_take_fault(struct task *task)
{
	const siginfo_t *fault = &task->tracee.signals.fault;

	if (!crew_is_guarded(task->process))
		return false;
	enum detour_place place = detour_leave(task);
	enum touch_refusal refusal = touch_of(task)->refusal;

	touch_of(task)->refusal = REFUSAL_NONE;
	if (place != DETOUR_ALIASED &&
	    (fault->si_signo != SIGSEGV || !is_guarded(task, (u64)fault->si_addr))) {
		end_touch(task);
		return false;
	}
	if (fault->si_signo == SIGSEGV)
		signal_hide_fault(task);
	carry_abandon_search(task);
	if (place == DETOUR_ELSEWHERE)
		return take_first_fault(task);
	/* It runs over an end of the memory, or is at fault itself. Unguarded, that will show. */
	if (!refusal)
		return give_up(task, "one of them has made an access that may not be valid");
	settle(task, refusal);
	return true;
}

bool touches_allow_probe(struct task *task)
{
	if (!crew_is_guarded(task->process))
		return true;
	if (touch_of(task)->holds ||
	    (!task->seat.plan->follower && watch_stretch(task) < STRETCH_BEFORE_PROBE))
		return false;
	detours_unpatch(task);
	return true;
}

/* A follower must make the touch exactly if the leader's process did, before it was killed. */
void touches_note_death(struct task *seated)
{
	if (!crew_is_guarded(seated->process))
		return;
	struct order *order = crew_of(seated->process)->order;
	struct touch *touch = touch_of(seated);

	if (seated->seat.plan->follower) {
		/* The leader's was killed in the middle of a call that is a touch. */
		if (touch->spans_call && !touch->unordered)
			crew_wake(touch_pass(order));
		return;
	}
	if ((load_acquire(&order->holder) & ~ORDER_WANTED) == (u32)seated->tracee.tid) {
		touch->done |= detour_has_touched(seated);
		touch_release(order, seated->process->group->control);
	}
	/* It may also have died between freeing the order and waking those who wait for it. */
	crew_wake(&order->holder);
}

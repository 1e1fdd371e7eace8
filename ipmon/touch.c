/*
 * Puts a touch of guarded memory in order. Detours come here before and after their instruction:
 * see monitor/mapped/arch/x86_64/detour.c. Whatever cannot be settled here is left to fault.
 */
#include "engine/touch.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "ipmon/ipmon.h"

/* About as long as another processor takes for a touch. */
#define SPINS 256

/* A signal waits for a call, which a loop of touches may never make. So it is reviewed sooner. */
#define COST_WITH_SIGNAL 8

static struct order *order_of(const struct seat *seat)
{
	return (struct order *)(seat->window + WINDOW_ORDER);
}

static void wake_all(u32 *word)
{
	if (word)
		ipmon_wait_gate(SYS_futex, (u64)word, FUTEX_WAKE, INT32_MAX);
}

static void take_order(struct call *call, struct order *order, u32 mark)
{
	for (unsigned spins = 0;; spins++) {
		u32 holder = load_acquire(&order->holder);

		if (!holder && shared_replace(&order->holder, 0, mark))
			return;
		if (holder && spins >= SPINS &&
		    shared_replace(&order->holder, holder, holder | ORDER_WANTED))
			host_wait(call, &order->holder, holder | ORDER_WANTED);
	}
}

/* The record is written now, but published only once the memory has been used. */
static enum touch_refusal lead(struct call *call, struct touch *touch)
{
	const struct seat *seat = call->seat;
	struct order *order = order_of(seat);

	if (touch->budget <= 0 || load_acquire(&seat->slot->recalled))
		return REFUSAL_REVIEW;
	/* Nobody may wait for room while it holds the order. */
	struct record *record = (struct record *)stream_reserve(call, sizeof(*record));

	*record = (struct record){
		.size = sizeof(*record), .type = RECORD_TOUCH, .task = seat->task, .descriptor = -1
	};
	touch->record_end = seat->control->cursors.head + sizeof(*record);
	touch->done = false;
	take_order(call, order, touch->mark);
	if (load_acquire(&order->closed)) {
		wake_all(touch_release(order, seat->control));
		return REFUSAL_ORDER;
	}
	touch->number = order->next;
	record->result = (s64)touch->number;
	return REFUSAL_NONE;
}

static void await_number(struct call *call, struct order *order, u64 number)
{
	u32 *bell = &order->bells[number % ORDER_BELLS];

	for (unsigned spins = 0; load_acquire(&order->next) < number; spins++) {
		if (spins < SPINS)
			continue;
		shared_swap(bell, 1);
		if (load_acquire(&order->next) < number)
			host_wait(call, bell, 1);
	}
}

/* The record stays in the ring until the touch has ended, since only then has it been checked. */
static enum touch_refusal follow(struct call *call, struct touch *touch)
{
	struct record record;

	if (touch->unordered)
		return REFUSAL_NONE;
	stream_await(call, &record);
	if (record.type != RECORD_TOUCH)
		return REFUSAL_ORDER;
	await_number(call, order_of(call->seat), (u64)record.result);
	return REFUSAL_NONE;
}

static void begin(struct call *call, struct touch *touch)
{
	const struct seat *seat = call->seat;
	u64 any = 0;

	for (unsigned i = 0; i < TOUCH_POINTERS; i++)
		any |= touch->shifts[i] = touch_shift(touch, touch->pointers[i]);
	if (any && !touch->holds) {
		touch->refusal = (u8)(seat->plan->follower ? follow : lead)(call, touch);
		touch->holds = touch->refusal == REFUSAL_NONE;
	}
	if (!any || !touch->holds) {
		memset(touch->shifts, 0, sizeof(touch->shifts));
		return;
	}
	touch->budget -= seat->slot->signal_deferred ? COST_WITH_SIGNAL : 1;
	for (unsigned i = 0; i < TOUCH_POINTERS; i++)
		touch->pointers[i] += touch->shifts[i];
	if (touch->step != TOUCH_BEGIN_FUNCTION || touch->return_slot)
		return;
	/* The function has no frame, and will return to the detour that comes first in their area.
	 */
	touch->return_slot = touch->stack;
	touch->return_address = *(u64 *)touch->stack;
	*(u64 *)touch->stack = seat->window + WINDOW_DETOURS;
}

void ipmon_touch(struct slot *slot)
{
	const struct seat seat = ipmon_seat(slot);
	struct touch *touch = &seat.control->touch;
	struct call call;

	call.seat = &seat;
	slot->in_call = true;
	if (touch->step == TOUCH_END) {
		for (unsigned i = 0; i < TOUCH_POINTERS; i++)
			touch->pointers[i] -= touch->shifts[i];
		if (touch->holds && !touch->return_slot)
			wake_all(touch_finish(&call, order_of(&seat)));
	} else if (touch->step == TOUCH_RETURN) {
		wake_all(touch_finish(&call, order_of(&seat)));
	} else {
		begin(&call, touch);
	}
	slot->in_call = false;
}

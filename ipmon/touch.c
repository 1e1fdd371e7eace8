/*
 * Puts a touch of guarded memory in order. Detours come here before and after their instruction:
 * see monitor/mapped/arch/x86_64/detour.c. Whatever cannot be settled here is left to fault.
 */
#include "engine/touch.h"

#include <linux/futex.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "ipmon/ipmon.h"

static struct order *order_of(const struct seat *seat)
{
	return (struct order *)(seat->window + WINDOW_ORDER);
}

static void wake_all(u32 *word)
{
	if (word)
		ipmon_wait_gate(SYS_futex, (u64)word, FUTEX_WAKE, INT32_MAX);
}

static void begin(struct call *call, struct touch *touch)
{
	const struct seat *seat = call->seat;
	u64 any = 0;

	for (unsigned i = 0; i < TOUCH_POINTERS; i++)
		any |= touch->shifts[i] = touch_shift(touch, touch->pointers[i]);
	if (any && !touch->holds)
		touch->refusal = (u8)touch_take(call, order_of(seat), host_wait);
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

bool ipmon_admit_guarded(struct call *call)
{
	if (call->seat->control->touch.holds)
		return false;
	return !touch_is_in_call(call) ||
	       (touch_can_span(call) && !touch_span(call, order_of(call->seat), host_wait));
}

void ipmon_finish_guarded(struct call *call)
{
	if (call->seat->control->touch.holds)
		wake_all(touch_finish(call, order_of(call->seat)));
}

#include "engine/touch.h"

#include "base/order.h"
#include "engine/arguments.h"
#include "engine/host.h"

/* About as long as another processor takes for a touch. */
#define SPINS 256

/* Waiting takes processor time too, which would make dense sharing look sparse. In touches: */
#define COST_OF_TAKING_OVER 2
#define COST_OF_SLEEP 20

u64 touch_shift(const struct touch *touch, u64 address)
{
	if (address < touch->low || address >= touch->high)
		return 0;
	for (u64 i = 0; i < smaller(touch->count, GUARDED_MAX); i++)
		if (address >= touch->guarded[i].start && address < touch->guarded[i].end)
			return touch->guarded[i].shift;
	return 0;
}

static bool is_guarded(const struct call *call, const void *address)
{
	return touch_shift(&call->seat->control->touch, (u64)address);
}

static bool vectors_reach(struct call *call, const void *vectors, u64 count)
{
	struct iovec vector;

	if (is_guarded(call, vectors))
		return true;
	for (u64 i = 0; i < smaller(count, VECTORS_MAX); i++) {
		if (!argument_vector(call, (u64)vectors, i, &vector))
			break;
		if (is_guarded(call, vector.iov_base))
			return true;
	}
	return false;
}

static bool messages_reach(struct call *call, u64 messages, u64 count)
{
	struct msghdr message;

	for (u64 i = 0; i < count && argument_message(call, messages, i, &message); i++)
		if (is_guarded(call, message.msg_name) || is_guarded(call, message.msg_control) ||
		    vectors_reach(call, message.msg_iov, message.msg_iovlen))
			return true;
	return false;
}

/* A vector of pointers that ends at a NULL, or after that many. */
static bool pointers_reach(struct call *call, u64 at, u64 count)
{
	for (void *pointer; count-- && host_read(call, &pointer, at, sizeof(pointer)) && pointer;
	     at += sizeof(pointer))
		if (is_guarded(call, pointer))
			return true;
	return false;
}

static bool argument_reaches(struct call *call, const struct arg *arg, u64 address)
{
	if (is_guarded(call, (void *)address))
		return true;
	switch (arg->kind) {
	case ARG_IOV_IN:
	case ARG_IOV_OUT:
		return vectors_reach(call, (void *)address, argument_count(call, arg));
	case ARG_MSG_IN:
	case ARG_MSG_OUT:
	case ARG_MMSG_IN:
	case ARG_MMSG_OUT:
		return messages_reach(call, address, argument_messages(call, arg));
	case ARG_STRINGS:
		return pointers_reach(call, address, STRINGS_SIZE_MAX / sizeof(u64));
	case ARG_SIGMASK_BOX:
		return pointers_reach(call, address, 1);
	case ARG_SOCK_FILTER:
	case ARG_IFCONF:
		return pointers_reach(call, address + sizeof(u64), 1);
	default:
		return false;
	}
}

static bool is_plain_futex(u16 row)
{
	return row == ROW_futex_FUTEX_WAIT || row == ROW_futex_FUTEX_WAKE ||
	       row == ROW_futex_FUTEX_WAIT_BITSET || row == ROW_futex_FUTEX_WAKE_BITSET;
}

bool touch_is_in_call(struct call *call)
{
	bool is_futex = is_plain_futex(call->decoded.row);
	u64 word = argument(call, 0);

	for (unsigned i = is_futex; i < CALL_ARGS; i++) {
		const struct arg *arg = &call->row->args[i];

		if (arg->kind >= ARG_ADDRESS && argument(call, i) &&
		    argument_reaches(call, arg, argument(call, i)))
			return true;
	}
	if (is_futex)
		call_redirect(call, 0, word + touch_shift(&call->seat->control->touch, word));
	return false;
}

static bool take_order(struct call *call, struct order *order, touch_waiter *wait)
{
	struct touch *touch = &call->seat->control->touch;

	for (unsigned spins = 0;; spins++) {
		u32 holder = load_acquire(&order->holder);

		if (!holder && shared_replace(&order->holder, 0, touch->mark))
			return true;
		if (!holder || spins < SPINS ||
		    !shared_replace(&order->holder, holder, holder | ORDER_WANTED))
			continue;
		touch->budget -= COST_OF_SLEEP;
		if (!wait(call, &order->holder, holder | ORDER_WANTED))
			return false;
	}
}

/* The record is written now, but published only once the memory has been used. */
static enum touch_refusal lead(struct call *call, struct order *order, touch_waiter *wait)
{
	const struct seat *seat = call->seat;
	struct touch *touch = &seat->control->touch;

	if (touch->budget <= 0 || load_acquire(&seat->slot->recalled))
		return REFUSAL_REVIEW;
	/* Before the order is taken, so that nobody else has to wait for room. */
	struct record *record = (struct record *)stream_reserve(call, sizeof(*record));

	*record = (struct record){ .size = sizeof(*record),
				   .type = RECORD_TOUCH,
				   .task = (u16)seat->task,
				   .descriptor = -1 };
	touch->record_end = seat->control->cursors.head + sizeof(*record);
	touch->done = false;
	if (!take_order(call, order, wait))
		return REFUSAL_ORDER;
	/* The monitor is told next, and wakes those who have begun to wait meanwhile. */
	if (load_acquire(&order->closed)) {
		touch_release(order, seat->control);
		return REFUSAL_ORDER;
	}
	if (order->next != touch->number + 1)
		touch->budget -= COST_OF_TAKING_OVER;
	touch->number = order->next;
	record->result = (s64)touch->number;
	return REFUSAL_NONE;
}

/* The record stays in the ring until the touch has ended, since only then has it been checked. */
static enum touch_refusal follow(struct call *call, struct order *order, touch_waiter *wait)
{
	struct record record;

	if (call->seat->control->touch.unordered)
		return REFUSAL_NONE;
	if (!stream_await(call, &record) || record.type != RECORD_TOUCH)
		return REFUSAL_ORDER;
	u64 number = (u64)record.result;
	u32 *bell = &order->bells[number % ORDER_BELLS];

	for (unsigned spins = 0; load_acquire(&order->next) < number; spins++) {
		if (spins < SPINS)
			continue;
		shared_swap(bell, 1);
		if (load_acquire(&order->next) < number && !wait(call, bell, 1))
			return REFUSAL_ORDER;
	}
	return REFUSAL_NONE;
}

enum touch_refusal touch_take(struct call *call, struct order *order, touch_waiter *wait)
{
	enum touch_refusal refusal =
		call->seat->plan->follower ? follow(call, order, wait) : lead(call, order, wait);

	call->seat->control->touch.holds = refusal == REFUSAL_NONE;
	return refusal;
}

bool touch_can_span(const struct call *call)
{
	return call->row->flags & ROW_CLOCK;
}

/* The call's own record comes next, so the touch's must be out of the way. */
static void pass_record(struct call *call, struct touch *touch)
{
	touch->spans_call = true;
	touch->budget--;
	if (!call->seat->plan->follower) {
		store_release(&touch->done, true);
		stream_commit(call, sizeof(struct record));
	} else if (!touch->unordered) {
		stream_consume(call, sizeof(struct record));
	}
}

enum touch_refusal touch_span(struct call *call, struct order *order, touch_waiter *wait)
{
	struct touch *touch = &call->seat->control->touch;
	enum touch_refusal refusal = touch->holds ? REFUSAL_NONE : touch_take(call, order, wait);

	if (refusal)
		return refusal;
	if (!touch->spans_call)
		pass_record(call, touch);
	for (unsigned i = 0; i < CALL_ARGS; i++)
		if (call->row->args[i].kind >= ARG_FIRST_POINTER)
			call_redirect(call, i,
				      argument(call, i) + touch_shift(touch, argument(call, i)));
	return REFUSAL_NONE;
}

u32 *touch_release(struct order *order, struct control *control)
{
	const struct touch *touch = &control->touch;

	if (touch->done) {
		store_release(&control->cursors.head,
			      larger(control->cursors.head, touch->record_end));
		store_release(&order->next, touch->number + 1);
	}
	return shared_swap(&order->holder, 0) & ORDER_WANTED ? &order->holder : NULL;
}

u32 *touch_pass(struct order *order)
{
	u32 *bell = &order->bells[shared_add(&order->next, 1) % ORDER_BELLS];

	return load_acquire(bell) && shared_swap(bell, 0) ? bell : NULL;
}

u32 *touch_finish(struct call *call, struct order *order)
{
	struct control *control = call->seat->control;
	struct touch *touch = &control->touch;
	u64 left_in_ring = touch->spans_call ? 0 : sizeof(struct record);
	u32 *sleepers = NULL;

	touch->holds = touch->spans_call = false;
	touch->return_slot = 0;
	if (!call->seat->plan->follower) {
		sleepers = touch_release(order, control);
		/* The record is in already. This only wakes a connector that has gone idle. */
		if (load_acquire(&control->cursors.idle))
			stream_commit(call, 0);
	} else if (touch->unordered) {
		touch->unordered = false;
	} else {
		sleepers = touch_pass(order);
		stream_consume(call, left_in_ring);
		if (load_acquire(&control->awaited) - 1 < control->cursors.tail)
			host_nudge(call);
	}
	return sleepers;
}

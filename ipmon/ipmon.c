/* The in-process monitor: carries the calls that need no agreement, and hands the rest over. */
#include "ipmon/ipmon.h"

#include <signal.h>

#include "arbiter-kmod/uapi.h"
#include "base/order.h"
#include "engine/exposure.h"
#include "engine/offer.h"
#include "engine/passing.h"
#include "ipmon/channels.h"

/* Larger calls go to the monitor, which can pass a record through the ring in pieces. */
#define CARRIED_MAX OFFER_DATA_MAX

/* Each monitor keeps its variant's action for it, to put that back after a fault that it hides. */
static bool sets_fault_action(const struct call *call)
{
	return call->row->hook == HOOK_SIGACTION && (s32)argument(call, 0) == SIGSEGV &&
	       argument(call, 1);
}

static bool can_carry(struct call *call)
{
	struct slot *slot = call->seat->slot;

	return plan_is_in_process(call->seat->plan, call->decoded.row) && !slot->borrowed &&
	       !slot->filtered && !load_acquire(&slot->recalled) &&
	       !call_reads_private_file(call) && !sets_fault_action(call) &&
	       (!slot->guarded || ipmon_admit_guarded(call)) &&
	       entry_encode(call, slot->entry, sizeof(slot->entry)) &&
	       call->bulk + call->extra <= CARRIED_MAX;
}

static bool monitor_must_look(struct call *call)
{
	/* It goes by the file's resolved path whether followers keep a copy. */
	if (call->row->hook == HOOK_OPEN)
		return call->seat->plan->has_mirror && !call->in_local_tree;
	if (call->row->hook == HOOK_CONNECT && call->seat->control->keeper_answers)
		return true;
	return (call_needs_file(call) && !(call->file.flags & FILE_KNOWN)) ||
	       call_may_concern_mapping(call);
}

static bool is_sample(const struct call *call)
{
	struct control *control = call->seat->control;
	u16 row = call->decoded.row;

	if (!control->observed)
		return false;
	if (control->sampling[row].made >= control->sampling[row].allowed)
		return true;
	control->sampling[row].made++;
	return false;
}

/* Returns how much output it held. */
static u64 offer(struct call *call)
{
	u64 room = offer_room(call);
	struct writer out = { stream_reserve(call, room), sizeof(struct record), .room = room };
	u64 offered = offer_put(call, &out, 0, call->bulk).size;

	record_seal(call, &out, RECORD_OFFER, call->seat->plan->relaxed ? 0 : call->entry.size, 0);
	stream_commit(call, out.size);
	return offered;
}

static bool lead(struct call *call, u64 site)
{
	const struct seat *seat = call->seat;

	if (monitor_must_look(call) || lead_route(call) != ROUTE_FAST || is_sample(call))
		return false;
	lead_prepare(call);
	if (!channels_lead(call))
		return false;
	seat->control->sites[call->decoded.row] = site;
	bool offers = offer_is_due(call);
	u64 offered = offers ? offer(call) : 0, head = seat->control->cursors.head;

	lead_execute(call);
	if (call->result == NOT_EXECUTED || (open_is_anywhere(call) && !open_inspect(call)))
		return false;
	if (offers)
		offer_settle(call, offered, head);

	u64 room = lead_record_room(call);
	struct writer out = { stream_reserve(call, room), sizeof(struct record), .room = room };

	lead_record(call, &out, RECORD_CALL);
	if (load_acquire(&seat->slot->signal_deferred))
		call->flags |= RECORD_SIGNAL_FOLLOWS;
	record_seal(call, &out, RECORD_CALL,
		    seat->plan->relaxed || call->flags & RECORD_OFFERED ? 0 : call->entry.size, 0);
	if (out.failed)
		__builtin_trap(); /* Another thread changed the arguments while the call blocked. */
	stream_commit(call, out.size);
	return true;
}

/* Whatever does not match is left in the ring, for the monitor to judge. */
static bool follow_record(struct call *call, struct record *record)
{
	struct control *control = call->seat->control;
	struct data data;

	stream_await(call, record);
	if ((record->type != RECORD_CALL && record->type != RECORD_OFFER) || record->annex_size ||
	    record->size < sizeof(*record) || record->size > RING_SIZE / 2)
		return false;

	u64 padded = ROUND_UP(record->size, RECORD_ALIGN);
	struct reader body = { .at = stream_peek(call, padded) + sizeof(*record),
			       .left = record->size - sizeof(*record) };
	const struct reader sections = body;

	if (follow_check(call, record, &body, &data) != OUTCOME_SAME ||
	    (record->duct && !channels_follow(call, record, sections)) ||
	    (record->type == RECORD_CALL &&
	     follow_replay(call, record, &body, &data) != OUTCOME_SAME))
		return false;
	stream_consume(call, padded);
	/* If this misses a store that the monitor has just made, its watch finds out a little
	 * later. */
	if (load_acquire(&control->awaited) - 1 < control->cursors.tail)
		host_nudge(call);
	return true;
}

static bool follow(struct call *call)
{
	struct record record;

	do
		if (!follow_record(call, &record))
			return false;
	while (record.type == RECORD_OFFER);
	follow_remember(call);
	return true;
}

/* Hidden from the compiler, which would keep far offsets from a symbol as absolute addresses. */
static u8 *own_window(void)
{
	u8 *window = ipmon_window;

	__asm__("" : "+r"(window));
	return window;
}

struct seat ipmon_seat(struct slot *slot)
{
	u8 *window = own_window();

	return (struct seat){
		.plan = (const struct plan *)(window + WINDOW_PLAN),
		.control = (struct control *)(window + WINDOW_CONTROL),
		.ring = window + WINDOW_RING,
		.kept = window + WINDOW_KEPT,
		.window = (u64)window,
		.task = (u32)(((u8 *)slot - window - WINDOW_SLOTS) / SLOT_SIZE),
		.slot = slot,
	};
}

void ipmon_call(struct saved_call *saved)
{
	struct slot *slot = (struct slot *)((u8 *)(saved + 1) - SLOT_SIZE);
	const struct seat seat = ipmon_seat(slot);
	struct call call;

	slot->in_call = true;
	call_begin(&call, &seat, saved->number, saved->registers);
	bool carried = can_carry(&call) &&
		       (seat.plan->follower ? follow(&call) : lead(&call, saved->resume));

	if (carried) {
		call_finish(&call);
		if (slot->guarded)
			ipmon_finish_guarded(&call);
		seat.control->in_process++;
	}
	if (carried && !(call.flags & RECORD_SIGNAL_FOLLOWS) &&
	    !(seat.plan->follower && passing_landmark_is_next(&seat))) {
		saved->number = call.result;
	} else {
		/* Signals are delivered at the program's own site, never in here. */
		slot->finished = carried;
		slot->result = call.result;
		saved->resume -= ipmon_call_length;
	}
	slot->in_call = false;
}

void ipmon_visit(struct saved_call *saved)
{
	u64 site = saved->resume;

	ipmon_call(saved);
	ipmon_wait_gate(saved->resume == site ? DMVX_NR_RETURN : DMVX_NR_HAND_OVER,
			(u64)saved->number, 0, 0);
	__builtin_trap();
}

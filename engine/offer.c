#include "engine/offer.h"

/* A data section's numbers, and its bytes or their digest. */
#define DATA_ROOM (DATA_INLINE_MAX + 32)

bool offer_is_due(const struct call *call)
{
	u8 level = call->row->level;

	/* Queued output is not sent until its record has been confirmed. */
	if (call->flags & RECORD_QUEUED)
		return false;
	return level == LEVEL_NONSOCKET_RW || level >= LEVEL_SOCKET_RW || lead_may_wait(call);
}

bool offer_has_data(const struct call *call)
{
	return !call->seat->plan->relaxed && data_is_compared(call);
}

u64 offer_room(const struct call *call)
{
	return sizeof(struct record) + call->entry.size + sizeof(struct place) + DATA_ROOM +
	       RECORD_ALIGN;
}

struct data offer_put(struct call *call, struct writer *out, u64 offset, u64 size)
{
	struct data data = { 0 };

	call->result = (s64)offset;
	if (!call->seat->plan->relaxed)
		put_bytes(out, call->entry.start, call->entry.size);
	channel_put_place(call, out, RECORD_OFFER);
	if (offer_has_data(call)) {
		data = data_part(call, NULL, offset, size);
		data_put(call, out, &data);
	}
	return data;
}

void offer_settle(struct call *call, u64 offered, u64 head)
{
	u64 units = call->result > 0 ? (u64)call->result : 0;

	/*
	 * If other tasks have run meanwhile, one may have changed the buffer before the kernel took
	 * it. Then the output is compared once more, as it is now.
	 */
	if (!offer_has_data(call) || (offered >= smaller(call->bulk, units * call->scale) &&
				      head == call->seat->control->cursors.head))
		call->flags |= RECORD_OFFERED;
}

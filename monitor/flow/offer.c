/* The leader's monitor offers a call on the fast route, and makes it. See engine/offer.h. */
#include "engine/offer.h"

#include "engine/arguments.h"
#include "monitor/flow/internal.h"

/* Returns the output that it held, which lies in the kept ring. */
static struct data send_offer(struct task *task, u64 offset, u64 size)
{
	struct call *call = &task->call;
	Dmvx__Annex none = DMVX__ANNEX__INIT;
	struct writer out = record_start(task, offer_room(call), &none);
	struct data data = offer_put(call, &out, offset, size);

	/* What was read of a task that has been killed is not its call. */
	if (!tracee_answers(&task->tracee))
		return (struct data){ 0 };
	record_finish(task, &out, RECORD_OFFER, task->seat.plan->relaxed ? 0 : call->entry.size,
		      &none);
	record_send(task, &out);
	call->result = 0;
	return data;
}

static u64 offer_piece(struct task *task, u8 *space, u64 offset, u64 size)
{
	struct data data = send_offer(task, offset, size);

	if (data.size)
		memcpy(space, data.bytes, data.size);
	return data.size;
}

void offer_and_execute(struct task *task, Dmvx__Annex *annex,
		       void (*execute)(struct task *, Dmvx__Annex *))
{
	struct call *call = &task->call;
	u64 offered = 0, size;

	if (task->tracee.at_call)
		task->seat.control->sites[call->decoded.row] = registers_pc(&task->tracee.site);
	if (pieces_write(task, offer_piece)) {
		call->flags |= RECORD_OFFERED;
		return;
	}
	do
		offered += size = send_offer(task, offered, OFFER_DATA_MAX).size;
	while (size == OFFER_DATA_MAX && offered < smaller(call->bulk, TRANSFER_MAX));
	u64 head = task->seat.control->cursors.head;

	execute(task, annex);
	if (call->result != NOT_EXECUTED)
		offer_settle(call, offered, head);
}

/*
 * A call that is expected to wait gives the turn up. Any other keeps it, because passing it makes
 * every variant switch tasks, but lends it: should the call block after all, the monitor hands the
 * turn on.
 */
#include "engine/passing.h"

#include <errno.h>

#include "base/order.h"
#include "engine/host.h"

#define QUICK_CALLS_MAX 64

/* Followers repeat what is done to these files, in the order of the records. */
#define FILE_REPEATED (FILE_LOCAL | FILE_MIRROR | FILE_MAPPED | FILE_PRIVATE | FILE_MAYBE_CODE)

bool passing_may_wait(const struct call *call)
{
	const struct seat *seat = call->seat;

	return call->row->flags & ROW_BLOCKS &&
	       (!call_is_quick(call) ||
		(seat->control->tasks > 1 && seat->slot->quick_calls + 1 >= QUICK_CALLS_MAX));
}

/* An open waits only for a named pipe, a device or a lease, and a server makes several a request.
 */
static bool seldom_waits(const struct call *call)
{
	return call_is_quick(call) || call->row->hook == HOOK_OPEN;
}

static bool passes_turn(const struct call *call)
{
	struct slot *slot = call->seat->slot;

	if (!(call->row->flags & ROW_BLOCKS) || call->seat->control->tasks <= 1 ||
	    (seldom_waits(call) && ++slot->quick_calls < QUICK_CALLS_MAX))
		return false;
	slot->quick_calls = 0;
	return true;
}

/*
 * While a read is blocked other threads run, and a follower's see its bytes only when the turn has
 * come back. So the leader's kernel fills what is left of the slot, if that is large enough.
 */
static s64 execute_overlapped(struct call *call, s64 (*execute)(struct call *))
{
	const struct seat *seat = call->seat;
	u64 to = argument(call, 1), used = smaller(call->entry.size, sizeof(seat->slot->entry));
	u8 *scratch = seat->slot->entry + used;
	bool diverts = call->row->args[1].kind == ARG_BYTES_OUT &&
		       call->bulk <= sizeof(seat->slot->entry) - used &&
		       host_read(call, scratch, to, call->bulk);

	if (diverts)
		call_redirect(call, 1, seat->window + WINDOW_KEPT + (u64)(scratch - seat->kept));
	turn_release(call);
	s64 result = execute(call);

	turn_take(call);
	if (!diverts)
		return result;
	call_redirect(call, 1, to);
	return result <= 0 || host_write(call, to, scratch, smaller((u64)result, call->bulk))
		       ? result
		       : -EFAULT;
}

/* Whether the variants stay equal if other tasks' records come between this call and its own. */
static bool can_be_overtaken(struct call *call)
{
	u8 hook = call->row->hook;

	if (hook == HOOK_CLOSE)
		return !(file_get(call, argument(call, 0)).flags & FILE_REPEATED);
	if (hook >= HOOK_FIRST_MONITOR)
		return hook == HOOK_DUP_TO || hook == HOOK_CLOSE_RANGE;
	return call->row->executor == BY_LEADER && hook != HOOK_EPOLL_CTL &&
	       !(call->file.flags & FILE_REPEATED);
}

/* A task that is alone lends it to a process that joins the group: see monitor/tasks/visit.c. */
static bool lends_turn(struct call *call)
{
	if (call->seat->control->tasks > 1)
		return can_be_overtaken(call);
	return call->row->flags & ROW_BLOCKS && !call_is_quick(call);
}

static s64 execute_keeping_turn(struct call *call, s64 (*execute)(struct call *))
{
	u64 *turn = &call->seat->control->turn, mine = turn_of(call->seat, call->seat->task);
	bool lends = lends_turn(call) && shared_replace(turn, mine, mine + TURN_LENT);
	s64 result = execute(call);

	if (lends && !shared_replace(turn, mine + TURN_LENT, mine))
		turn_take(call);
	return result;
}

s64 passing_execute(struct call *call, s64 (*execute)(struct call *))
{
	bool passes = passes_turn(call);

	if (passes && !call_is_quick(call))
		return execute_overlapped(call, execute);
	if (passes)
		turn_pass(call);
	return execute_keeping_turn(call, execute);
}

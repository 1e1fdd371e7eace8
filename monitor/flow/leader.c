/* The leader's monitor carries a call. */
#include <errno.h>
#include <sys/wait.h>

#include "engine/offer.h"
#include "monitor/calls/directory.h"
#include "monitor/calls/mappings.h"
#include "monitor/flow/clone3.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/passage.h"
#include "monitor/flow/release.h"
#include "monitor/flow/sighting.h"

#define SIZE_ROOM (16 + sizeof(struct place))

/* Before a call, or before one returns. */
static void leader_signal(struct task *task, bool after_call)
{
	Dmvx__Annex annex = DMVX__ANNEX__INIT;
	siginfo_t own = task->tracee.signals.info, shared = own;

	siginfo_export(&task->call, &shared);
	annex.has_siginfo = true;
	annex.siginfo = (ProtobufCBinaryData){ sizeof(shared), (u8 *)&shared };
	struct writer out = record_start(task, 0, &annex);

	record_finish(task, &out, RECORD_SIGNAL, 0, &annex);
	record_send(task, &out);
	signal_deliver(task, &own, after_call);
}

/* Deferring a signal changes the mask, which these calls would see or pass on. */
static bool signal_goes_first(const struct task *task)
{
	return task->tracee.signals.deferred &&
	       (task->call.row->flags & ROW_SIGNALS || task->call.has_mask);
}

/* A timer that fires faster than its handler can be run would otherwise starve the program. */
static bool signal_follows(const struct task *task)
{
	const struct call *call = &task->call;
	int code = task->tracee.signals.info.si_code;

	if (!task->tracee.signals.deferred || is_restart(call->result))
		return task->tracee.signals.deferred;
	if (call->row->hook == HOOK_SIGRETURN)
		return code != SI_KERNEL && code != SI_TIMER;
	return call->row->hook != HOOK_EXIT && !task->in_hand.vforked;
}

static void refuse(struct task *task, enum route route)
{
	struct call *call = &task->call;
	const struct row *row = call->row;

	call->result = route == ROUTE_DENIED ? -EPERM : -row->error;
	const char *error = strerrorname_np((int)-call->result);

	if (route == ROUTE_DENIED)
		notice("%s fails with EPERM: the policy denies it", row->name);
	else if (row->flags & ROW_PROBE)
		return; /* The C library expects that, and falls back. */
	else if (call->number == -1)
		notice("a 32-bit call fails with %s: dmvx does not support it", error);
	else if (call->decoded.row == ROW_unknown)
		notice("call %ld fails with %s: dmvx does not know it", call->number, error);
	else if (row->selector)
		notice("%s command %#lx fails with %s: dmvx does not know it", row->name,
		       table_command(&call->decoded), error);
	else
		notice("%s fails with %s: dmvx does not support it", row->name, error);
}

static void execute(struct task *task, Dmvx__Annex *annex)
{
	const struct hooks *hooks = hooks_of(&task->call);

	if (signal_goes_first(task))
		task->call.result = -ERESTARTNOINTR;
	else if (hooks->lead)
		hooks->lead(task, annex);
	else
		lead_execute(&task->call);
}

/* Returns 0, or an error if the call is agreed but cannot be made. */
static s64 agree(struct task *task, struct data data)
{
	const struct hooks *hooks = hooks_of(&task->call);
	struct call *call = &task->call;
	Dmvx__Annex annex = DMVX__ANNEX__INIT;
	bool has_data = data_is_compared(call);

	if (hooks->propose)
		hooks->propose(task, &annex);
	directory_propose(task, &annex);
	struct writer out = record_start(task, call->entry.size + SIZE_ROOM + data.size, &annex);

	put_bytes(&out, call->entry.start, call->entry.size);
	channel_put_place(call, &out, RECORD_ENTRY);
	if (has_data) {
		put_number(&out, (s64)data.size);
		put_bytes(&out, data.bytes, data.size);
	}
	/* What was read of a task that has been killed is not its call. */
	if (!tracee_answers(&task->tracee))
		return 0;
	record_finish(task, &out, RECORD_ENTRY, call->entry.size, &annex);
	flow.counters.lockstep++;
	flow.counters.lockstep_by_row[call->decoded.row]++;
	agreement_await(task, &out);
	call->result = 0;
	return directory_enforce(task, &annex);
}

static u64 agree_on_piece(struct task *task, u8 *space, u64 offset, u64 size)
{
	struct call *call = &task->call;
	struct data data = data_part(call, space, offset, size);

	call->flags |= RECORD_PIECE;
	call->result = (s64)offset;
	agree(task, data);
	held_send(call);
	return task->tracee.dead ? 0 : data.size;
}

static enum record_type lockstep(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;

	held_prompt(call);
	if (pieces_write(task, agree_on_piece))
		return RECORD_RESULT;
	if (!stage_arguments(task)) {
		notice("%s fails: its arguments are too large to compare in lockstep",
		       call->row->name);
		call->result = call->row->hook == HOOK_EXEC ? -E2BIG : -ENOMEM;
		return RECORD_CALL;
	}
	if (task->in_hand.extents)
		task_encode_call(task);
	if (call->row->hook == HOOK_OPEN && !call->in_local_tree)
		call->flags &= (u8)~RECORD_LOCAL;
	call->result = 0;
	s64 error = agree(task, data_is_compared(call) ? data_offered(call) : (struct data){ 0 });
	const char *refusal = task->process->group->agreement.refusal;

	if (refusal && !program_has_started())
		task_abort(task, STATUS_CANNOT_START, "%s", refusal);
	/* The agreement covers all that came before it. */
	held_send(call);
	if (refusal) {
		notice("%s", refusal);
		call->result = -EACCES;
	} else if (error) {
		call->result = error;
	} else if (!task->tracee.dead) {
		execute(task, annex);
	}
	return RECORD_RESULT;
}

static enum record_type make_call(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	enum route route = is_launch(call) ? ROUTE_LOCKSTEP : lead_route(call);

	/* Only ipmon saves time by not waiting for it. */
	if (route == ROUTE_FAST && call->row->hook == HOOK_CHDIR)
		route = ROUTE_LOCKSTEP;
	if (route == ROUTE_REFUSED || route == ROUTE_DENIED) {
		refuse(task, route);
	} else if (route == ROUTE_FAST) {
		lead_prepare(call);
		if (offer_is_due(call))
			offer_and_execute(task, annex, execute);
		else
			execute(task, annex);
		if (call->result == NOT_EXECUTED) {
			call->flags &= (u8)~RECORD_LOCAL;
			return lockstep(task, annex);
		}
	} else {
		return lockstep(task, annex);
	}
	flow.counters.traced++;
	return RECORD_CALL;
}

/* False if the task was killed before its call could be recorded. */
static bool record(struct task *task, enum record_type type, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct writer out = record_start(task, lead_record_room(call), annex);
	bool has_entry =
		type == RECORD_CALL && !task->seat.plan->relaxed && !(call->flags & RECORD_OFFERED);

	lead_record(call, &out, type);
	/* A signal may come while the task waits for room, so that is done before deciding. */
	stream_reserve(call, smaller(out.room, RING_SIZE / 2));
	/* The followers must hear of a child even if its parent is gone. */
	if (!tracee_answers(&task->tracee) && !task->tracee.born)
		return false;
	if (signal_follows(task))
		call->flags |= RECORD_SIGNAL_FOLLOWS;
	record_finish(task, &out, type, has_entry ? call->entry.size : 0, annex);
	if (task->tracee.at_call)
		task->seat.control->sites[call->decoded.row] = registers_pc(&task->tracee.site);
	record_send(task, &out);
	return true;
}

static void leader_carry(struct task *task)
{
	struct call *call = &task->call;
	const struct hooks *hooks;
	Dmvx__Annex annex = DMVX__ANNEX__INIT;

	clone3_translate(task);
	sighting_before(task, &annex);
	if (call_needs_file(call))
		descriptor_classify(task);
	task_encode_call(task);
	if (signal_goes_first(task)) {
		leader_signal(task, false);
		return;
	}
	join_sharers(task);
	stores_compare(task);
	passage_begin(task);
	enum record_type type = make_call(task, &annex);

	passage_end(task);
	changes_note_own(task);
	sighting_after(task, &annex);
	if ((task->tracee.dead && !task->tracee.born) || !record(task, type, &annex))
		return;
	/* The followers have work to do, or have been waiting for this. */
	if (type == RECORD_RESULT && call->row->hook >= HOOK_FIRST_MONITOR)
		group_flush(task->process->group);
	flow.setup.recorded(task);
	call_finish(call);
	hooks = hooks_of(call);
	if (hooks->after && !is_error(call->result))
		hooks->after(task, &annex);
	if (hooks->after_lead && !is_error(call->result))
		hooks->after_lead(task, &annex);
	if (call->row->hook == HOOK_EXEC && !is_error(call->result))
		directory_note(task);
	if (task->tracee.dead)
		return;
	if (call->flags & RECORD_SIGNAL_FOLLOWS)
		leader_signal(task, true);
	else
		tracee_return(&task->tracee, call->result);
}

static void finish_with_signal(struct task *task)
{
	if (task->tracee.signals.deferred)
		leader_signal(task, true);
	else
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "a task's slot named a signal that the monitor does not hold");
}

static bool record_death(struct task *holder)
{
	release_after_death(holder);
	stores_compare_at_death(holder, WIFSIGNALED(holder->process->status));

	Dmvx__Annex none = DMVX__ANNEX__INIT;
	struct writer out = record_start(holder, 0, &none);

	record_finish(holder, &out, RECORD_DEATH, 0, &none);
	record_send(holder, &out);
	if (WIFSIGNALED(holder->process->status))
		watch_call_attention(holder->process->group);
	return true;
}

/* dmvx-run has said why. */
static void never_started(struct task *task)
{
	task_raise(task, &(struct failure){ .kind = FAILURE_OWN, .status = STATUS_CANNOT_START });
}

const struct flow_role flow_as_leader = {
	.carry = leader_carry,
	.finish_with_signal = finish_with_signal,
	.end_stream = record_death,
	.never_started = never_started,
};

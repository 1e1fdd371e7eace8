/*
 * An epoll instance that several processes hold, as after a fork. Any of them may be given the
 * events of a registration that another has made. So each registration is made in lockstep with a
 * token of its own, and every variant's monitor puts its own word into the token table of every
 * holder.
 */
#include <linux/kcmp.h>
#include <stdlib.h>
#include <sys/epoll.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "engine/host.h"
#include "monitor/calls/internal.h"

/* Tokens are never removed, so after many, fewer generations are used for each pair of numbers. */
#define MANY_REGISTRATIONS 65536
#define FEW_GENERATIONS 4

enum {
	EPOLL,
	OPERATION,
	DESCRIPTOR,
	EVENT
};

static bool registers(const struct call *call)
{
	return (s32)argument(call, OPERATION) != EPOLL_CTL_DEL;
}

/* A task of the process, if that has the same instance under the same number. */
static struct task *as_holder(const struct process *process, const struct task *task)
{
	u64 fd = (u32)argument(&task->call, EPOLL);
	struct task *other;

	LIST_FOREACH (other, &process->tasks, link)
		if (!other->tracee.dead && !other->tracee.exiting)
			break;
	return other && !syscall(SYS_kcmp, task->tracee.tid, other->tracee.tid, KCMP_FILE, fd, fd)
		       ? other
		       : NULL;
}

/* Before any of them can be given the token, in the leader's kernel or in a record. */
static void tell_holders(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__SharedEpoll *shared = annex->shared_epoll;

	if (!shared)
		return;
	token_save(&task->call, shared->token, task->call.word);
	for (size_t i = 0; i < smaller(shared->n_holders, TASKS_MAX); i++) {
		struct task *holder = task_by_leader_tid(shared->holders[i]);

		if (holder)
			token_save(&holder->call, shared->token, task->call.word);
	}
}

static void propose_registration(struct task *task, Dmvx__Annex *annex)
{
	static u64 count;
	struct call *call = &task->call;
	Dmvx__SharedEpoll *shared = task_new_message(task, &dmvx__shared_epoll__descriptor);

	if (!registers(call) || epoll_is_sole(call))
		return;
	shared->holders = task_keep(task, calloc(tasks_count(), sizeof(*shared->holders)));
	FOR_EACH_PROCESS (process) {
		const struct task *holder =
			process == task->process ? NULL : as_holder(process, task);

		if (holder)
			shared->holders[shared->n_holders++] = holder->leader_tid;
	}
	if (!shared->n_holders)
		return;
	count++;
	shared->token = TOKEN_EPOLL(
		argument(call, EPOLL), argument(call, DESCRIPTOR),
		GENERATIONS + count % (count < MANY_REGISTRATIONS ? GENERATIONS : FEW_GENERATIONS));
	annex->shared_epoll = shared;
	task->in_hand.shared_token = shared->token;
	tell_holders(task, annex);
}

static void lead_registration(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 token = task->in_hand.shared_token;
	struct epoll_event event;

	(void)annex;
	task->in_hand.shared_token = 0;
	if (token && task_read(task, &event, argument(call, EVENT), sizeof(event))) {
		event.data.u64 = token;
		call_redirect(call, EVENT, stage_bytes(task, &event, sizeof(event)));
		call->result = task_call(task, call->number, call->registers);
		return;
	}
	lead_execute(call);
	if (registers(call) && !call->result)
		epoll_note_sole(call, argument(call, EPOLL));
}

const struct hooks epoll_hooks = { .propose = propose_registration,
				   .hear = tell_holders,
				   .lead = lead_registration };

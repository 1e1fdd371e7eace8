/* Which hooks a call has, and those that are only a few lines. */
#include <errno.h>
#include <stdlib.h>
#include <sys/syscall.h>

#include "monitor/calls/directory.h"
#include "monitor/calls/handover.h"
#include "monitor/calls/filters.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"
#include "monitor/calls/unchecked.h"
#include "engine/arguments.h"
#include "monitor/image/stand-in.h"

struct calls_setup calls;

void calls_start(const struct calls_setup *setup)
{
	static const struct trees everywhere = { "/" };

	calls = *setup;
	unchecked_start();
	copies_start(setup->loop);
	stand_ins_start(setup->replays ? &everywhere : setup->allowed);
}

bool is_launch(const struct call *call)
{
	return call->row->hook == HOOK_EXEC && !program_has_started();
}

void hook_pass_turn(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	if (task->call.row->flags & ROW_BLOCKS &&
	    count_read(&task->process->group->task_count) > 1) {
		turn_pass(&task->call);
		fetch_forget(&task->tracee.fetched);
	}
}

void hook_execute_too(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;

	(void)annex;
	call->result = task_call(task, call->number, call->registers);
	if (is_error(call->result) && !task->tracee.dead)
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the call succeeded in the leader and failed in the follower");
}

static void deliver_fault(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	/* Otherwise the instruction faults again, once that signal's handler has returned. */
	if (!(task->call.flags & RECORD_SIGNAL_FOLLOWS))
		signal_deliver(task, &task->tracee.signals.fault, false);
}

/* For signal_hide_fault(). The call may have overwritten its input, so the kernel is asked. */
static void note_action(struct task *task, const Dmvx__Annex *annex)
{
	struct attributes *known = &task->process->attributes;
	u64 at = task->seat.window + WINDOW_PARCEL;

	(void)annex;
	if ((s32)argument(&task->call, 0) == SIGSEGV && argument(&task->call, 1) &&
	    !TASK_CALL(task, SYS_rt_sigaction, SIGSEGV, 0, at, sizeof(u64)))
		task_read(task, known->segv_action, at, sizeof(known->segv_action));
}

/* It replaces every register, so it cannot return to the trampoline. */
static void return_from_handler(struct task *task)
{
	registers_set(task->tracee.tid, &task->tracee.site);
	if (tracee_continue(&task->tracee, PTRACE_SYSCALL, 0) != STOP_CALL_EXIT)
		return;
	registers_after_sigreturn(&task->tracee);
	task->tracee.site = task->tracee.now;
	registers_leave_call(
		&task->tracee.site); /* A bad frame leaves the call's number in place. */
	task->tracee.at_call = false;
	signal_note_mask(task);
	tracee_park(&task->tracee);
}

static void lead_return(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	return_from_handler(task);
}

static void follow_return(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	return_from_handler(task);
}

/* For robust_release(). */
static void note_robust_list(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	task->robust_list = argument(&task->call, 0);
}

static void keep_timer_value(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 value;
	s32 id;

	(void)annex;
	if (argument(call, 1) && task_read(task, &value, argument(call, 1), sizeof(value)) &&
	    task_read(task, &id, argument(call, 2), sizeof(id)))
		token_save(call, TOKEN_TIMER(id), value);
}

static void forget_timer_value(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	token_retire_timer(&task->call, argument(&task->call, 0));
}

/* A process that is really undumpable cannot be read by an unprivileged monitor. */
static void emulate_dumpable(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	bool *undumpable = &task->process->attributes.undumpable;

	(void)annex;
	if (call->row->hook == HOOK_GET_DUMPABLE)
		call->result = !*undumpable;
	else if (argument(call, 1) > 1)
		call->result = -EINVAL;
	else
		*undumpable = !argument(call, 1);
}

/* The kernel would write each length into the fetched copy, so those are sent one at a time. */
static void send_messages(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 own[CALL_ARGS], copies = argument(call, 1);
	u64 count = argument_messages(call, &call->row->args[1]), sent = 0;

	(void)annex;
	registers_arguments(&task->tracee.site, own);
	if (copies == own[1] || !count) {
		lead_execute(call);
		return;
	}
	call->number = SYS_sendmsg;
	call->registers[2] = argument(call, 3);
	for (; sent < count && !task->tracee.dead; sent++) {
		u64 offset = sent * sizeof(struct mmsghdr);

		call->registers[1] = copies + offset;
		lead_execute(call);
		if (is_error(call->result))
			break;
		task_write(task, own[1] + offset + offsetof(struct mmsghdr, msg_len), &call->result,
			   sizeof(u32));
	}
	call_redirect(call, 1, own[1]);
	if (sent)
		call->result = (s64)sent;
}

static const struct hooks no_hooks;
static const struct hooks messages_hooks = { .lead = send_messages };
static const struct hooks pseudo_hooks = { .lead = hook_pass_turn };
static const struct hooks fault_hooks = { .lead = hook_pass_turn, .after = deliver_fault };
static const struct hooks return_hooks = { .lead = lead_return, .follow = follow_return };
static const struct hooks action_hooks = { .after = note_action };
static const struct hooks robust_hooks = { .follow = note_robust_list };
static const struct hooks timer_end_hooks = { .after = forget_timer_value };
static const struct hooks timer_hooks = { .after = keep_timer_value };
static const struct hooks dumpable_hooks = { .lead = emulate_dumpable };

static const struct hooks *const by_hook[HOOK_COUNT] = {
	[HOOK_OPEN] = &open_hooks,
	[HOOK_DUP_TO] = &dup_to_hooks,
	[HOOK_CLOSE_RANGE] = &close_range_hooks,
	[HOOK_MMAP] = &mmap_hooks,
	[HOOK_MPROTECT] = &mprotect_hooks,
	[HOOK_MREMAP] = &remap_hooks,
	[HOOK_CLONE] = &clone_hooks,
	[HOOK_EXEC] = &exec_hooks,
	[HOOK_EXIT] = &exit_hooks,
	[HOOK_EXIT_GROUP] = &exit_hooks,
	[HOOK_CHDIR] = &directory_hooks,
	[HOOK_DIRECTORY] = &directory_hooks,
	[HOOK_SIGACTION] = &action_hooks,
	[HOOK_SIGRETURN] = &return_hooks,
	[HOOK_TIMER_CREATE] = &timer_hooks,
	[HOOK_TIMER_DELETE] = &timer_end_hooks,
	[HOOK_ROBUST_LIST] = &robust_hooks,
	[HOOK_RLIMIT] = &limit_hooks,
	[HOOK_PI_FUTEX] = &futex_hooks,
	[HOOK_EPOLL_CTL] = &epoll_hooks,
	[HOOK_GET_DUMPABLE] = &dumpable_hooks,
	[HOOK_SET_DUMPABLE] = &dumpable_hooks,
	[HOOK_FILTER] = &filter_hooks,
	[HOOK_PSEUDO] = &pseudo_hooks,
};

static const struct hooks *usual_hooks(const struct call *call)
{
	switch (call->decoded.row) {
	case ROW_rdtsc:
		return &rdtsc_hooks;
	case ROW_vfork_done:
		return &vfork_done_hooks;
	case ROW_filtered:
		return &filtered_hooks;
	case ROW_fault:
		return &fault_hooks;
	case ROW_table_full:
		return &table_full_hooks;
	case ROW_mapped_stores:
		return &stores_hooks;
	case ROW_library:
		return &library_hooks;
	default:
		break;
	}
	if (call->seat->plan->route[call->decoded.row] == ROUTE_DENIED && !is_launch(call))
		return &no_hooks;
	if (call->decoded.row == ROW_sendmmsg)
		return &messages_hooks;
	if (call->decoded.row == ROW_rt_sigqueueinfo ||
	    call->decoded.row == ROW_rt_tgsigqueueinfo ||
	    call->decoded.row == ROW_pidfd_send_signal)
		return &queue_hooks;
	if (call->decoded.row == ROW_rt_sigtimedwait)
		return &await_signal_hooks;
	if (call->decoded.row == ROW_mlockall)
		return &lock_all_hooks;
	if (call->decoded.row == ROW_munlockall)
		return &unlock_all_hooks;
	if (call->decoded.row == ROW_semctl_GETALL)
		return &get_all_hooks;
	if (call->decoded.row == ROW_semctl_SETALL)
		return &set_all_hooks;
	if (call_reads_file(call))
		return &read_hooks;
	if (memory_hooks_of(call))
		return memory_hooks_of(call);
	if (call->row->flags & ROW_CHANGES)
		return &changes_hooks;
	return by_hook[call->row->hook] ? by_hook[call->row->hook] : &no_hooks;
}

const struct hooks *hooks_of(const struct call *call)
{
	return handover_hooks(call, usual_hooks(call));
}

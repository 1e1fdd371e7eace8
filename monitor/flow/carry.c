/* A task's life under the monitor: it runs, it stops, and each stop goes to the right place. */
#include "monitor/calls/directory.h"
#include "monitor/calls/filters.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/touches.h"
#include "monitor/flow/preempt.h"

#include <sys/syscall.h>

#include "base/order.h"
#include "engine/host.h"
#include "engine/passing.h"
#include "shims/heap/notice.h"

struct flow flow;

void flow_start(const struct flow_setup *setup)
{
	flow.setup = *setup;
	flow.oom_kills = death_count_oom_kills();
}

const struct flow_counters *flow_counters(void)
{
	return &flow.counters;
}

void carry_name_pseudo(struct task *task, enum row_number row, u64 argument)
{
	task->call = (struct call){
		.seat = &task->seat,
		.row = &rows[row],
		.decoded = { .row = (u16)row,
			     .from = { -1, -1, -1, -1, -1, -1 },
			     .args = { argument } },
	};
}

void carry_abandon_search(struct task *task)
{
	if (flow.setup.plan->follower)
		follower_abandons(task);
	else
		leader_abandons(task);
}

static bool is_recalled(struct task *task)
{
	return flow.setup.plan->follower ? follower_recalls(task) : leader_recalls(task);
}

/* An event cannot be taken back to pass the turn first, as a call can. */
void carry_pseudo(struct task *task, enum row_number row, u64 argument)
{
	carry_name_pseudo(task, row, argument);
	is_recalled(task);
	flow.setup.role->carry(task);
}

/* The call is made again once the task has had the turn back. */
static void pass_turn_first(struct task *task)
{
	tracee_return(&task->tracee, -ERESTARTNOINTR);
	carry_pseudo(task, ROW_recalled, 0);
}

static bool carry_loader(struct task *task)
{
	struct event event = { .row = ROW_unknown };

	if (task->call.decoded.row == ROW_openat)
		directory_catch_up(task);
	if (!loader_carry(task, &event))
		return false;
	if (task->call.decoded.row == ROW_openat && is_error(registers_result(&task->tracee.site)))
		task->process->group->not_found_at = group_position(task->process->group) + 1;
	if (event.row != ROW_unknown)
		carry_pseudo(task, event.row, event.argument);
	if (event.row == ROW_table_full)
		loader_note_full_table(task->process->group);
	return true;
}

/* A call that is left alone is made as it stands when the task resumes. */
static bool carry_private(struct task *task)
{
	const struct hooks *hooks = hooks_of(&task->call);

	touches_before_call(task);
	if (!image_in_loader(task))
		image_note_call(task);
	else if (carry_loader(task))
		return true;
	if (sanitizer_carry(task))
		return true;
	if (task->call.row->flags & ROW_PROBE && task->seat.plan->any_builds) {
		tracee_return(&task->tracee, -task->call.row->error);
		return true;
	}
	if (flow.setup.typed_heap && task->call.number == SYS_prctl &&
	    argument(&task->call, 0) == PRCTL_OWN_ALLOCATOR) {
		notice("%s has an allocator of its own, so heap = typed does nothing for it",
		       task->process->executable);
		tracee_return(&task->tracee, 0);
		return true;
	}
	return hooks->private ? hooks->private(task)
			      : task->seat.plan->route[task->call.decoded.row] == ROUTE_PRIVATE;
}

/* A refusal is recorded, so that a call which only one variant makes is not hidden by it. */
static bool carry_filtered(struct task *task)
{
	u32 refusal = filters_refusal(task);
	bool may_be_private = image_in_loader(task) || task->call.row->executor == BY_EACH ||
			      task->call.row->flags & ROW_RANGE;
	bool may_be_late = task->gained_filter && flow.setup.role->was_made;
	s64 result;

	task->gained_filter = false;
	if (refusal && may_be_private && filters_fail_with(refusal, &result))
		tracee_return(&task->tracee, result);
	else if (refusal && may_be_late && flow.setup.role->was_made(task))
		return false;
	else if (refusal)
		carry_pseudo(task, ROW_filtered, refusal);
	return refusal;
}

/* ipmon has recorded the call, and a signal or a landmark is due before the task runs on. */
static void finish_with_signal(struct task *task)
{
	task->seat.slot->finished = false;
	if (flow.setup.plan->follower && passing_landmark_is_next(&task->seat)) {
		tracee_return(&task->tracee, task->seat.slot->result);
		return;
	}
	task_encode_call(task);
	task->call.result = task->seat.slot->result;
	flow.setup.role->finish_with_signal(task);
}

/* 32-bit entry points have their own numbers, and no other call can be run from their trap. */
static s64 trapped_number(struct task *task)
{
	struct __ptrace_syscall_info info = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, task->tracee.tid, sizeof(info), &info);
	if (info.arch == ARCH_AUDIT)
		return registers_number(&task->tracee.site);
	tracee_park(&task->tracee);
	return -1;
}

static void on_call(struct task *task)
{
	u64 registers[CALL_ARGS], offset = registers_pc(&task->tracee.site) - task->seat.window;

	task->tracee.at_call = true;
	if (offset == CODE_WAIT_RETURN && registers_number(&task->tracee.site) == NUMBER_NUDGE) {
		host_nudge(&task->call);
		tracee_return(&task->tracee, 0);
		return;
	}
	registers_arguments(&task->tracee.site, registers);
	call_begin(&task->call, &task->seat, trapped_number(task), registers);
	if (offset == CODE_GATE_RETURN && task->filters) {
		/* Another thread gave it the filter while it was in ipmon, which now hands the call
		 * over. */
		tracee_return(&task->tracee, NOT_EXECUTED);
	} else if (offset + ARCH_CALL_LENGTH == CODE_GATE_RETURN ||
		   offset + ARCH_CALL_LENGTH == CODE_WAIT_RETURN) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "a call came from ipmon's gate without the token for it");
	} else if (offset < WINDOW_SIZE) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "ipmon's code was used for a call that ipmon never makes");
	} else if (window_is_changed_by(&task->call)) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "the program tried to change the monitor's own mappings");
	} else if (task->seat.slot->finished) {
		finish_with_signal(task);
	} else if (carry_filtered(task) || carry_private(task) || sandbox_refuses(task)) {
		flow.counters.private_calls++;
	} else if (is_recalled(task)) {
		pass_turn_first(task);
	} else {
		if (!flow.setup.resume)
			site_consider(task);
		flow.setup.role->carry(task);
	}
	touches_after_call(task);
	if (task->in_hand.vforked) {
		task->in_hand.vforked = false;
		carry_pseudo(task, ROW_vfork_done, 0);
	}
}

static void on_fault(struct task *task)
{
	u64 offset = registers_pc(&task->tracee.site) - task->seat.window;
	bool reads_counter = false;

	if (offset >= CODE_COPY && offset < CODE_COPY_FAULT) {
		registers_jump(&task->tracee.site, task->seat.window + CODE_COPY_FAULT);
		signal_hide_fault(task);
	} else if (offset < WINDOW_IMAGE_SIZE) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "ipmon faulted: its state has been overwritten");
	} else if (touches_take_fault(task) || tether_takes_fault(task)) {
		return;
	} else if (!clock_emulate(task, &reads_counter)) {
		tracee_park(&task->tracee);
		carry_pseudo(task, ROW_fault, (u64)task->tracee.signals.fault.si_signo);
	} else if (reads_counter) {
		tracee_park(&task->tracee);
		carry_pseudo(task, ROW_rdtsc, 0);
	}
}

static void on_interrupt(struct task *task)
{
	if (task->process->group->progress.timed_out) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TIMEOUT,
			     "the follower kept computing where the leader had gone on");
	} else if (!touches_allow_probe(task) ||
		   (flow.setup.plan->follower && passing_landmark_is_next(&task->seat))) {
		return; /* A landmark is dealt with before the task is resumed. */
	} else if (watch_finds_spin(task)) {
		tracee_park(&task->tracee);
		carry_pseudo(task, ROW_spin, 0);
	} else if (watch_wants_preempted(task)) {
		leader_preempts(task);
	}
}

void carry_stop(struct task *task, enum stop stop)
{
	if (stop == STOP_CALL)
		on_call(task);
	else if (stop == STOP_FAULT)
		on_fault(task);
	else if (stop == STOP_INTERRUPT)
		on_interrupt(task);
}

static void carry_until_death(struct task *task)
{
	while (!task->tracee.dead) {
		if (flow.setup.plan->follower && follower_preempts(task))
			continue;
		int signal = task->tracee.signals.inject;

		task_end_call(task);
		robust_watch(task);
		task->tracee.signals.inject = 0;
		task->tracee.at_call = false;
		registers_set(task->tracee.tid, &task->tracee.site);
		task->tracee.running = true;
		enum stop stop = flow.setup.resume
					 ? flow.setup.resume(task, signal)
					 : tracee_continue(&task->tracee, PTRACE_CONT, signal);

		task->tracee.running = task->tracee.probe = false;
		task->tracee.site = task->tracee.now;
		carry_stop(task, stop);
	}
	death_handle(task);
}

/* The first call under the filter is the exec of the program, compared like any other. */
void carry_first_task(void *argument)
{
	struct task *task = argument;
	enum stop stop = STOP_INTERRUPT;

	if (tracee_await_stop(&task->tracee))
		while ((stop = tracee_continue(&task->tracee, PTRACE_CONT, 0)) != STOP_CALL &&
		       !task->tracee.dead)
			;
	if (stop != STOP_CALL && flow.setup.role->never_started)
		flow.setup.role->never_started(task);
	task->tracee.site = task->tracee.now;
	registers_rewind(&task->tracee.site);
	window_renew(task, group_new_stream());
	carry_until_death(task);
}

void carry_child(void *argument)
{
	struct task *task = argument;

	clone_set_up_child(task);
	if (!task->tracee.dead && group_admit(task))
		carry_pseudo(task, ROW_start, 0);
	carry_until_death(task);
}

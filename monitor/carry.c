/* A task's life under the monitor: it runs, it stops, and each stop goes to the right place. */
#include "monitor/carry.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "monitor/arbiter.h"
#include "engine/host.h"
#include "shims/heap/notice.h"

#define ENTRY_ROOM_FIRST (8 * KIB)
#define ENTRY_ROOM_MAX (64 * MIB)

void carry_encode(struct task *task)
{
	size_t room = ENTRY_ROOM_FIRST;

	while (!entry_encode(&task->call, task_keep(task, malloc(room)), room) &&
	       room < ENTRY_ROOM_MAX)
		room *= 4;
}

void carry_return(struct task *task, s64 result)
{
	if (task->at_call && is_restart(result)) {
		registers_rewind(&task->site);
	} else if (task->at_call) {
		registers_set_result(&task->site, result);
		registers_leave_call(&task->site);
	}
	task->at_call = false;
}

static void carry_recorded(struct task *task)
{
	if (run.follower)
		follower_carry(task);
	else
		leader_carry(task);
}

/* The task is parked. */
void carry_pseudo(struct task *task, enum row_number row, u64 argument)
{
	task->call = (struct call){
		.seat = &task->seat,
		.row = &rows[row],
		.decoded = { .row = (u16)row,
			     .from = { -1, -1, -1, -1, -1, -1 },
			     .args = { argument } },
	};
	carry_recorded(task);
}

static void tampered(struct task *task, const char *detail)
{
	diverge_because(task->process->group, task, DMVX__DIVERGENCE__KIND__TAMPER, detail);
	/* Only a leader that runs on unprotected gets here, and even that one may not do this. */
	kill(task->process->pid, SIGKILL);
}

static bool changes_window(const struct call *call)
{
	if (call->row->hook == HOOK_MMAP && !(argument(call, 3) & MAP_FIXED))
		return false;
	if (call->row->hook == HOOK_MREMAP)
		return window_overlaps(argument(call, 0), argument(call, 1)) ||
		       (argument(call, 3) & MREMAP_FIXED &&
			window_overlaps(argument(call, 4), argument(call, 2)));
	/* The kernel refuses a range that wraps. */
	return call->row->flags & ROW_RANGE &&
	       argument(call, 1) <= UINT64_MAX - (argument(call, 0) & ADDRESS_BITS) &&
	       window_overlaps(argument(call, 0), argument(call, 1));
}

/* A call that is left alone is made as it stands when the task resumes. */
static bool carry_private(struct task *task)
{
	const struct hooks *hooks = hooks_of(&task->call);

	if (range_holds(task->process->image.loader, registers_pc(&task->site))) {
		if (loader_carry(task))
			return true;
	} else if (task->process->executable && !task->process->image.started) {
		task->process->image.started = run.started = true;
		arbiter_start(task);
	}
	if (task->call.row->flags & ROW_PROBE && run.plan->any_builds) {
		carry_return(task, -task->call.row->error);
		return true;
	}
	if (run.policy->typed_heap && task->call.number == SYS_prctl &&
	    argument(&task->call, 0) == PRCTL_OWN_ALLOCATOR) {
		log_notice(run.log,
			   "%s has an allocator of its own, so heap = typed does nothing for it",
			   task->process->executable);
		carry_return(task, 0);
		return true;
	}
	if (call_reads_private_file(&task->call))
		return descriptor_read_privately(task);
	return run.plan->route[task->call.decoded.row] == ROUTE_PRIVATE ||
	       (hooks->private && hooks->private(task));
}

/* ipmon has recorded the call, and a signal is due before it returns. */
static void finish_with_signal(struct task *task)
{
	task->seat.slot->finished = false;
	carry_encode(task);
	task->call.result = task->seat.slot->result;
	if (run.follower)
		follower_signal(task);
	else if (task->held)
		leader_signal(task, true);
	else
		tampered(task, "a task's slot named a signal that the monitor does not hold");
}

/* 32-bit entry points have their own numbers, and no other call can be run from their trap. */
static s64 trapped_number(struct task *task)
{
	struct __ptrace_syscall_info info = { 0 };

	ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof(info), &info);
	if (info.arch == ARCH_AUDIT)
		return registers_number(&task->site);
	task_park(task);
	return -1;
}

static void on_call(struct task *task)
{
	u64 registers[CALL_ARGS], offset = registers_pc(&task->site) - run.window;

	task->at_call = true;
	if (offset == CODE_WAIT_RETURN && registers_number(&task->site) == NUMBER_NUDGE) {
		host_nudge(&task->call);
		carry_return(task, 0);
		return;
	}
	registers_arguments(&task->site, registers);
	call_begin(&task->call, &task->seat, trapped_number(task), registers);
	if (offset + ARCH_CALL_LENGTH == CODE_GATE_RETURN ||
	    offset + ARCH_CALL_LENGTH == CODE_WAIT_RETURN) {
		tampered(task, "a call came from ipmon's gate without the token for it");
	} else if (offset < WINDOW_SIZE) {
		tampered(task, "ipmon's code was used for a call that ipmon never makes");
	} else if (changes_window(&task->call)) {
		tampered(task, "the program tried to change the monitor's own mappings");
	} else if (task->seat.slot->finished) {
		finish_with_signal(task);
	} else if (carry_private(task) || sandbox_refuses(task)) {
		run.counters.private_calls++;
	} else {
		site_consider(task);
		carry_recorded(task);
	}
	if (task->vforked) {
		task->vforked = false;
		carry_pseudo(task, ROW_vfork_done, 0);
	}
}

static void on_fault(struct task *task)
{
	u64 offset = registers_pc(&task->site) - run.window;

	if (offset >= CODE_COPY && offset < CODE_COPY_FAULT) {
		registers_jump(&task->site, run.window + CODE_COPY_FAULT);
		signal_hide_fault(task);
	} else if (offset < WINDOW_IMAGE_SIZE) {
		tampered(task, "ipmon faulted: its state has been overwritten");
	} else if (!clock_emulate(task)) {
		task_park(task);
		carry_pseudo(task, ROW_fault, (u64)task->fault.si_signo);
	}
}

static void on_interrupt(struct task *task)
{
	struct progress *progress = &task->process->group->progress;

	if (run.follower && progress->timed_out) {
		diverge_because(task->process->group, task, DMVX__DIVERGENCE__KIND__TIMEOUT,
				"the follower kept computing where the leader had gone on");
	} else if (!load_acquire(&task->seat.slot->in_call) && spin_find(task)) {
		progress->probe_after = 0;
		task_park(task);
		carry_pseudo(task, ROW_spin, 0);
	}
}

void carry_until_death(struct task *task)
{
	while (!task->dead) {
		int signal = task->inject;

		task_end_call(task);
		task->inject = 0;
		task->at_call = false;
		registers_set(task->tid, &task->site);
		task->running = true;
		enum stop stop = task_continue(task, PTRACE_CONT, signal);

		task->running = task->probe = false;
		task->site = task->now;
		if (stop == STOP_CALL)
			on_call(task);
		else if (stop == STOP_FAULT)
			on_fault(task);
		else if (stop == STOP_INTERRUPT)
			on_interrupt(task);
	}
	death_handle(task);
}

/* The first call under the filter is the exec of the program, compared like any other. */
void carry_first_task(void *argument)
{
	struct task *task = argument;
	enum stop stop = STOP_INTERRUPT;

	if (task_await_stop(task))
		while ((stop = task_continue(task, PTRACE_CONT, 0)) != STOP_CALL && !task->dead)
			;
	if (stop != STOP_CALL && !run.follower)
		run_end(STATUS_CANNOT_START);
	task->site = task->now;
	registers_rewind(&task->site);
	window_renew(task, ++run.streams);
	carry_until_death(task);
}

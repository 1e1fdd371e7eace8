/*
 * Signals. The leader's monitor holds each one that has a handler until the task is at a call, and
 * every variant is given it there. Followers get no others.
 */
#include <errno.h>
#include <inttypes.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/carry.h"

/*
 * A tracer can inject a signal only in place of another. This one, which Linux never raises, is
 * sent to get such a stop, and to interrupt a call.
 */
#define CARRIER SIGSTKFLT

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

#define RESTARTED_MARK 0x646d7678UL

struct dispositions {
	u64 ignored, caught;
};

u64 signal_mask(const struct task *task)
{
	u64 mask = 0;

	ptrace(PTRACE_GETSIGMASK, task->tid, sizeof(mask), &mask);
	return mask;
}

void signal_set_mask(const struct task *task, u64 mask)
{
	ptrace(PTRACE_SETSIGMASK, task->tid, sizeof(mask), &mask);
}

static struct dispositions dispositions_of(const struct task *task)
{
	AUTO_FCLOSE FILE *status = task_open_proc(task, "status");
	struct dispositions found = { 0 };
	char line[256];

	while (status && fgets(line, sizeof(line), status)) {
		if (!strncmp(line, "SigIgn:", 7))
			found.ignored = strtoull(line + 7, NULL, 16);
		if (!strncmp(line, "SigCgt:", 7))
			found.caught = strtoull(line + 7, NULL, 16);
	}
	return found;
}

bool signal_is_fault(const siginfo_t *info)
{
	return info->si_code > 0 && SIGNAL_BIT(info->si_signo) & FAULT_SIGNALS;
}

bool signal_is_carrier(const siginfo_t *info)
{
	/* A sender outside the task's pid namespace shows as 0. */
	return info->si_signo == CARRIER && info->si_code == SI_TKILL &&
	       (info->si_pid == getpid() || !info->si_pid);
}

void signal_raise_carrier(const struct task *task)
{
	tgkill(task->process->pid, task->tid, CARRIER);
}

static bool returns_from_program_call(const struct task *task, u64 pc)
{
	return pc == run.window + CODE_GATE_RETURN ||
	       (task->interruptible && pc == task->trampoline + TRAMPOLINE_RETURN);
}

static struct decoded current_call(const struct task *task, u64 arguments[CALL_ARGS])
{
	struct decoded call;

	registers_arguments(&task->now, arguments);
	table_decode(&call, registers_number(&task->now), arguments);
	return call;
}

/* Whether the kernel may have put the task back before a call that it interrupted. */
static bool may_be_rewound(const struct task *task)
{
	u64 arguments[CALL_ARGS];

	if (!ARCH_FORGETS_CALL ||
	    !returns_from_program_call(task, registers_pc(&task->now) + ARCH_CALL_LENGTH))
		return false;
	/* Those that only handle signals never wait, and must not see the mask that holds one. */
	return (rows[current_call(task, arguments).row].flags & (ROW_BLOCKS | ROW_SIGNALS)) !=
	       ROW_SIGNALS;
}

/*
 * Its result, which says whether a handler should restart it, is lost by then. So the call is made
 * again and interrupted at once, as if the signal had come a moment later, and is caught at its
 * end.
 */
static void interrupt_again(struct task *task)
{
	struct __ptrace_syscall_info info = { 0 };

	registers_restore_arguments(&task->now);
	registers_set(task->tid, &task->now);
	while (info.op != PTRACE_SYSCALL_INFO_EXIT &&
	       task_continue(task, PTRACE_SYSCALL, 0) != STOP_DEAD) {
		ptrace(PTRACE_GET_SYSCALL_INFO, task->tid, sizeof(info), &info);
		if (info.op == PTRACE_SYSCALL_INFO_ENTRY || info.op == PTRACE_SYSCALL_INFO_SECCOMP)
			ptrace(PTRACE_INTERRUPT, task->tid, NULL, NULL);
	}
	/* No signal is pending now, so the kernel would not take the call's own mask away. */
	signal_set_mask(task, signal_mask(task));
}

/* The interrupted call keeps the kernel's own result. It is restarted at the program's site. */
void signal_abort_call(struct task *task)
{
	if (may_be_rewound(task))
		interrupt_again(task);
	u64 pc = registers_pc(&task->now), offset = pc - run.window;

	if (returns_from_program_call(task, pc))
		registers_leave_call(&task->now);
	else if (offset >= CODE_GATE_CHECK && offset < CODE_GATE_RETURN)
		registers_jump(&task->now, run.window + CODE_GATE_SKIP);
	else
		return;
	registers_set(task->tid, &task->now);
}

/*
 * epoll_wait would start its whole timeout again at each restart, and might never end. The kernel
 * ignores the upper half of that argument, so a mark there tells a restarted call from a new one.
 */
static void shorten_timeout(struct task *task)
{
	s64 number = registers_number(&task->now), now_ms = (s64)(ev_time() * 1000);
	u64 arguments[CALL_ARGS], *timeout = &arguments[3];

	if (current_call(task, arguments).row != ROW_epoll_pwait || (s32)*timeout < 0)
		return;
	if (*timeout >> 32 != RESTARTED_MARK)
		task->deadline_ms = now_ms + (s32)*timeout;
	*timeout = RESTARTED_MARK << 32 |
		   (task->deadline_ms > now_ms
			    ? smaller((u64)(task->deadline_ms - now_ms), (u32)*timeout)
			    : 0);
	registers_call(&task->now, number, arguments);
}

/* A traced task is woken even by what it ignores, and a few calls then give EINTR. */
void signal_undo_interruption(struct task *task)
{
	if (task->held || !returns_from_program_call(task, registers_pc(&task->now)) ||
	    !(ARCH_FORGETS_CALL || registers_in_call(&task->now)) ||
	    registers_result(&task->now) != -EINTR)
		return;
	registers_restore_arguments(&task->now);
	shorten_timeout(task);
	registers_restart(&task->now);
	registers_set(task->tid, &task->now);
}

/* Others wait in the kernel meanwhile, in their order. Those that kill still do. */
static void hold(struct task *task, const siginfo_t *info, u64 caught)
{
	task->held = true;
	task->signal = *info;
	task->mask = signal_mask(task);
	signal_set_mask(task, (task->mask | (caught & ~FAULT_SIGNALS)) & ~SIGNAL_BIT(CARRIER));
	signal_abort_call(task);
	if (!task->process->group)
		return;
	store_release(&task->seat.slot->signal_deferred, true);
	watch_closely(task->process->group);
}

int signal_arrived(struct task *task, const siginfo_t *info)
{
	if (run.follower)
		return 0;
	struct dispositions dispositions = dispositions_of(task);
	u64 bit = SIGNAL_BIT(info->si_signo);

	if (!(dispositions.caught & bit)) {
		if (!(bit & (dispositions.ignored | IGNORED_BY_DEFAULT)))
			return info->si_signo;
		signal_undo_interruption(task);
		return 0;
	}
	if (!task->held) {
		hold(task, info, dispositions.caught);
		return 0;
	}
	/* The kernel queues it again if it is blocked when the task resumes. */
	signal_set_mask(task, signal_mask(task) | bit);
	return info->si_signo;
}

/* As sigsuspend does it: the handler runs under the call's mask, and returns to the program's. */
static void enter_under_call_mask(struct task *task, int signal, u64 mask)
{
	signal_set_mask(task, task->call.mask);
	registers_set(task->tid, &task->site);
	if (task_step(task, signal))
		task_write(task, registers_saved_mask(&task->now), &mask, sizeof(mask));
	task->site = task->now;
}

/* The kernel's choice between a restart and EINTR, which a tracer cannot leave to it everywhere. */
static s64 result_after_handler(struct task *task, int signal)
{
	u64 at = run.window + WINDOW_PARCEL, action[4] = { 0 };
	s64 result = task->call.result;

	if (!is_restart(result) || result == -ERESTARTNOINTR)
		return result;
	TASK_CALL(task, SYS_rt_sigaction, (u64)signal, 0, at, sizeof(u64));
	task_read(task, action, at, sizeof(action));
	if (action[0] <= (u64)SIG_IGN || (result == -ERESTARTSYS && action[1] & SA_RESTART))
		return -ERESTARTNOINTR;
	return -EINTR;
}

/* The task is parked. It is left ready to resume into the handler. */
void signal_deliver(struct task *task, const siginfo_t *info, bool after_call)
{
	const struct call *call = &task->call;
	u64 mask = task->held ? task->mask : signal_mask(task);
	struct registers skipped = task->site;
	s64 result = after_call ? result_after_handler(task, info->si_signo) : -ERESTARTNOINTR;

	task->held = task->seat.slot->signal_deferred = false;
	signal_set_mask(task, ~SIGNAL_BIT(CARRIER));
	signal_raise_carrier(task);
	registers_leave_call(&skipped);
	registers_set(task->tid, &skipped);
	if (task_continue(task, PTRACE_CONT, 0) != STOP_CARRIER) {
		task_fail(task,
			  "cannot signal process %d; the monitor needs CAP_KILL once the program "
			  "has changed user",
			  task->process->pid);
		return;
	}
	ptrace(PTRACE_SETSIGINFO, task->tid, NULL, info);
	if (info->si_signo == SIGSEGV && task->process->image.segv_action[1] & SA_RESETHAND)
		task->process->image.segv_action[0] = (u64)SIG_DFL;

	carry_return(task, result);
	if (after_call && call->has_mask &&
	    (call->result == -EINTR || call->result == -ERESTARTNOHAND)) {
		enter_under_call_mask(task, info->si_signo, mask);
	} else {
		signal_set_mask(task, mask);
		task->inject = info->si_signo;
	}
}

void signal_note_mask(struct task *task)
{
	u64 mask = task->held ? task->mask : signal_mask(task);

	task->seat.slot->segv_blocked = mask & SIGNAL_BIT(SIGSEGV);
}

/*
 * After a fault that the program never sees. If SIGSEGV was blocked or ignored, the kernel has
 * unblocked it and forgotten its action.
 */
void signal_hide_fault(struct task *task)
{
	const u64 *action = task->process->image.segv_action;
	bool blocked = task->seat.slot->segv_blocked;

	if (action[0] != (u64)SIG_DFL && !(dispositions_of(task).caught & SIGNAL_BIT(SIGSEGV))) {
		blocked |= action[0] != (u64)SIG_IGN;
		task_park(task);
		TASK_CALL(task, SYS_rt_sigaction, SIGSEGV,
			  stage_bytes(task, action, sizeof(task->process->image.segv_action)), 0,
			  sizeof(u64));
	}
	if (blocked) {
		task->mask |= SIGNAL_BIT(SIGSEGV);
		signal_set_mask(task, signal_mask(task) | SIGNAL_BIT(SIGSEGV));
	}
}

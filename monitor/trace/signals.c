/*
 * Signals as they arrive. One that has a handler is deferred until the thread is at a call, and
 * interrupts that call if it would block.
 */
#include <errno.h>
#include <ev.h>

#include "base/cleanup.h"
#include "monitor/trace/internal.h"

#define IGNORED_BY_DEFAULT \
	(SIGNAL_BIT(SIGCHLD) | SIGNAL_BIT(SIGCONT) | SIGNAL_BIT(SIGURG) | SIGNAL_BIT(SIGWINCH))

#define STOP_SIGNALS \
	(SIGNAL_BIT(SIGSTOP) | SIGNAL_BIT(SIGTSTP) | SIGNAL_BIT(SIGTTIN) | SIGNAL_BIT(SIGTTOU))

#define RESTARTED_MARK 0x646d7678UL

u64 signal_mask(const struct tracee *tracee)
{
	u64 mask = 0;

	ptrace(PTRACE_GETSIGMASK, tracee->tid, sizeof(mask), &mask);
	return mask;
}

void signal_set_mask(const struct tracee *tracee, u64 mask)
{
	ptrace(PTRACE_SETSIGMASK, tracee->tid, sizeof(mask), &mask);
}

struct dispositions signal_dispositions(const struct tracee *tracee)
{
	AUTO_FCLOSE FILE *status = tracee_open_proc(tracee, "status");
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
	/*
	 * A sender outside the thread's pid namespace shows as 0. When the user's queue of signals
	 * is full, the kernel forgets both the sender and the code.
	 */
	return info->si_signo == CARRIER &&
	       (info->si_code == SI_TKILL || info->si_code == SI_USER) &&
	       (info->si_pid == getpid() || !info->si_pid);
}

void signal_raise_carrier(const struct tracee *tracee)
{
	tgkill(tracee->pid, tracee->tid, CARRIER);
}

static bool returns_from_program_call(const struct tracee *tracee, u64 pc)
{
	return pc == tracing.window + CODE_GATE_RETURN ||
	       (tracee->interruptible && pc == tracee->trampoline + TRAMPOLINE_RETURN);
}

static struct decoded current_call(const struct tracee *tracee, u64 arguments[CALL_ARGS])
{
	struct decoded call;

	registers_arguments(&tracee->now, arguments);
	table_decode(&call, registers_number(&tracee->now), arguments);
	return call;
}

/* Whether the kernel may have put the thread back before a call that it interrupted. */
static bool may_be_rewound(const struct tracee *tracee)
{
	u64 arguments[CALL_ARGS];

	if (!ARCH_FORGETS_CALL ||
	    !returns_from_program_call(tracee, registers_pc(&tracee->now) + ARCH_CALL_LENGTH))
		return false;
	/* Those that only handle signals never wait, and must not see the mask that defers one. */
	return (rows[current_call(tracee, arguments).row].flags & (ROW_BLOCKS | ROW_SIGNALS)) !=
	       ROW_SIGNALS;
}

/*
 * Its result, which says whether a handler should restart it, is lost by then. So the call is made
 * again and interrupted at once, as if the signal had come a moment later, and is caught at its
 * end.
 */
static void interrupt_again(struct tracee *tracee)
{
	struct __ptrace_syscall_info info = { 0 };

	registers_restore_arguments(&tracee->now);
	registers_set(tracee->tid, &tracee->now);
	while (info.op != PTRACE_SYSCALL_INFO_EXIT &&
	       tracee_continue(tracee, PTRACE_SYSCALL, 0) != STOP_DEAD) {
		ptrace(PTRACE_GET_SYSCALL_INFO, tracee->tid, sizeof(info), &info);
		if (info.op == PTRACE_SYSCALL_INFO_ENTRY || info.op == PTRACE_SYSCALL_INFO_SECCOMP)
			ptrace(PTRACE_INTERRUPT, tracee->tid, NULL, NULL);
	}
	/* No signal is pending now, so the kernel would not take the call's own mask away. */
	signal_set_mask(tracee, signal_mask(tracee));
}

/* The interrupted call keeps the kernel's own result. It is restarted at the program's site. */
void signal_abort_call(struct tracee *tracee)
{
	if (may_be_rewound(tracee))
		interrupt_again(tracee);
	u64 pc = registers_pc(&tracee->now), offset = pc - tracing.window;

	if (returns_from_program_call(tracee, pc))
		registers_leave_call(&tracee->now);
	else if (offset >= CODE_GATE_CHECK && offset < CODE_GATE_RETURN)
		registers_jump(&tracee->now, tracing.window + CODE_GATE_SKIP);
	else
		return;
	registers_set(tracee->tid, &tracee->now);
}

/*
 * epoll_wait would start its whole timeout again at each restart, and might never end. The kernel
 * ignores the upper half of that argument, so a mark there tells a restarted call from a new one.
 */
static void shorten_timeout(struct tracee *tracee)
{
	s64 number = registers_number(&tracee->now), now_ms = (s64)(ev_time() * 1000);
	u64 arguments[CALL_ARGS], *timeout = &arguments[3];

	if (current_call(tracee, arguments).row != ROW_epoll_pwait || (s32)*timeout < 0)
		return;
	if (*timeout >> 32 != RESTARTED_MARK)
		tracee->signals.deadline_ms = now_ms + (s32)*timeout;
	*timeout = RESTARTED_MARK << 32 |
		   (tracee->signals.deadline_ms > now_ms
			    ? smaller((u64)(tracee->signals.deadline_ms - now_ms), (u32)*timeout)
			    : 0);
	registers_call(&tracee->now, number, arguments);
}

/* A traced thread is woken even by what it ignores, and a few calls then give EINTR. */
void signal_undo_interruption(struct tracee *tracee)
{
	if (tracee->signals.deferred ||
	    !returns_from_program_call(tracee, registers_pc(&tracee->now)) ||
	    !(ARCH_FORGETS_CALL || registers_in_call(&tracee->now)) ||
	    registers_result(&tracee->now) != -EINTR)
		return;
	registers_restore_arguments(&tracee->now);
	shorten_timeout(tracee);
	registers_restart(&tracee->now);
	registers_set(tracee->tid, &tracee->now);
}

/* Others wait in the kernel meanwhile, in their order. Those that kill still do. */
static void defer(struct tracee *tracee, const siginfo_t *info, u64 caught)
{
	tracee->signals.deferred = true;
	tracee->signals.info = *info;
	tracee->signals.mask = signal_mask(tracee);
	signal_set_mask(tracee,
			(tracee->signals.mask | (caught & ~FAULT_SIGNALS)) & ~SIGNAL_BIT(CARRIER));
	signal_abort_call(tracee);
	tracing.deferred(tracee);
}

int signal_arrived(struct tracee *tracee, const siginfo_t *info)
{
	if (!tracing.takes_signals)
		return 0;
	struct dispositions dispositions = signal_dispositions(tracee);
	u64 bit = SIGNAL_BIT(info->si_signo);

	if (!(bit &
	      (dispositions.caught | dispositions.ignored | IGNORED_BY_DEFAULT | STOP_SIGNALS)))
		tracing.dying(tracee);
	if (!(dispositions.caught & bit)) {
		if (!(bit & (dispositions.ignored | IGNORED_BY_DEFAULT)))
			return info->si_signo;
		signal_undo_interruption(tracee);
		return 0;
	}
	if (!tracee->signals.deferred) {
		defer(tracee, info, dispositions.caught);
		return 0;
	}
	/* The kernel queues it again if it is blocked when the thread resumes. */
	signal_set_mask(tracee, signal_mask(tracee) | bit);
	return info->si_signo;
}

#include "monitor/calls/filters.h"

#include <errno.h>
#include <stdlib.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/calls/bpf.h"
#include "monitor/calls/internal.h"
#include "monitor/tasks/maps.h"

/* The kernel's limit on all of a thread's filters, each of which it charges a little extra. */
#define INSTRUCTIONS_MAX 32768
#define CHARGE_PER_FILTER 4

#define ERROR_MAX 4095
#define SIGSYS_BY_SECCOMP 1
#define KNOWN_FLAGS                                                                             \
	(SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_LOG | SECCOMP_FILTER_FLAG_SPEC_ALLOW | \
	 SECCOMP_FILTER_FLAG_TSYNC_ESRCH)

/* No call has this number. The kernel's filter kills the process that makes it. */
#define NUMBER_OF_DEATH 0x3fffffff

/* One program after another, the oldest first. Each has a header, whose "k" is its length. */
struct filters {
	size_t length;
	struct sock_filter code[];
};

static size_t length_of(const struct filters *filters)
{
	return filters ? filters->length : 0;
}

static struct filters *with_room(const struct filters *filters, size_t more)
{
	size_t length = length_of(filters);
	struct filters *copy =
		must(calloc(1, sizeof(*copy) + (length + more) * sizeof(*copy->code)));

	return length ? memcpy(copy, filters, sizeof(*copy) + length * sizeof(*copy->code)) : copy;
}

static void set_filters(struct task *task, struct filters *filters)
{
	free(task->filters);
	task->filters = filters;
	if (task->seat.slot)
		task->seat.slot->filtered = filters;
}

void filters_inherit(struct task *child, const struct task *parent)
{
	set_filters(child, parent->filters ? with_room(parent->filters, 0) : NULL);
}

/* Natively the vDSO answers these, so no filter ever sees them. dmvx has taken it away. */
static bool is_natively_no_call(const struct call *call)
{
	u16 row = call->decoded.row;

	return (call->row->flags & ROW_CLOCK && row != ROW_times) || row == ROW_clock_getres ||
	       row == ROW_getcpu || row == ROW_getrandom;
}

u32 filters_refusal(const struct task *task)
{
	const struct filters *filters = task->filters;
	const struct call *call = &task->call;
	struct seccomp_data data = { (int)call->number, call->number == -1 ? 0 : ARCH_AUDIT,
				     .instruction_pointer = registers_pc(&task->tracee.site) };
	u32 answer = SECCOMP_RET_ALLOW;

	if (!filters || is_natively_no_call(call))
		return 0;
	memcpy(data.args, call->registers, sizeof(data.args));
	for (size_t at = 0; at < filters->length; at += filters->code[at].k + CHARGE_PER_FILTER) {
		u32 own = bpf_run(&filters->code[at + 1], &data);

		/* The strictest action wins, and among equal ones the latest filter's. */
		if ((s32)(own & SECCOMP_RET_ACTION_FULL) <= (s32)(answer & SECCOMP_RET_ACTION_FULL))
			answer = own;
	}
	u32 action = answer & SECCOMP_RET_ACTION_FULL;

	if (action == SECCOMP_RET_ALLOW || action == SECCOMP_RET_LOG)
		return 0;
	return action == SECCOMP_RET_KILL_THREAD ? SECCOMP_RET_KILL_PROCESS : answer;
}

bool filters_fail_with(u32 refusal, s64 *result)
{
	u32 action = refusal & SECCOMP_RET_ACTION_FULL;

	/* The program can have neither a tracer nor a listener of its own. */
	*result = action == SECCOMP_RET_ERRNO ? -(s64)smaller(refusal & SECCOMP_RET_DATA, ERROR_MAX)
					      : -ENOSYS;
	return action == SECCOMP_RET_ERRNO || action == SECCOMP_RET_TRACE ||
	       action == SECCOMP_RET_USER_NOTIF;
}

/*
 * In every thread, since the monitor can add its own filters only while all have the same ones. The
 * second gate passes only futex calls on the window, and the task waits through it.
 */
static s64 trap_every_call(struct task *task, u64 flags)
{
	u64 wait_gate = task->seat.window + CODE_WAIT_RETURN;
	const u32 pointer = offsetof(struct seccomp_data, instruction_pointer);
	const struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, pointer),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (u32)wait_gate, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, pointer + sizeof(u32)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, (u32)(wait_gate >> 32), 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, NUMBER_OF_DEATH, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
	};
	struct sock_fprog filter = { COUNT_OF(code),
				     (void *)stage_bytes(task, code, sizeof(code)) };

	return TASK_CALL(task, SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			 flags | SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
			 stage_bytes(task, &filter, sizeof(filter)));
}

/* The kernel checks the caller's right to add a filter before it misses the program. */
static s64 check_right(struct task *task)
{
	const struct sock_fprog none = { .len = 1 };
	s64 result = TASK_CALL(task, SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0,
			       stage_bytes(task, &none, sizeof(none)));

	return result == -EINVAL ? 0 : result;
}

/* TSYNC fails if another thread has a filter that this one lacks, and names that thread. */
static s64 check_threads(const struct task *task, u32 flags)
{
	const struct task *thread;

	LIST_FOREACH (thread, &task->process->tasks, link) {
		size_t length = group_seats(thread) ? length_of(thread->filters) : 0;

		if (length > length_of(task->filters) ||
		    (length && memcmp(thread->filters->code, task->filters->code,
				      length * sizeof(struct sock_filter)) != 0))
			return flags & SECCOMP_FILTER_FLAG_TSYNC_ESRCH ? -ESRCH
								       : thread->leader_tid;
	}
	return 0;
}

/* Returns what the program's call gives. A filter for each short-lived thread would pile up. */
static s64 tell_kernel(struct task *task, u32 flags)
{
	if (flags & SECCOMP_FILTER_FLAG_TSYNC)
		return check_threads(task, flags) ?: trap_every_call(task, flags);
	return task->filters ? check_right(task) : trap_every_call(task, flags);
}

/* Strict mode is a filter that allows four calls. */
static const struct sock_filter strict[] = {
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_read, 4, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_write, 3, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_exit, 2, 0),
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_rt_sigreturn, 1, 0),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
	BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
};

/* Gives the length of the call's program, or an error. */
static s64 read_program(struct task *task, u32 *flags, const struct sock_filter **code)
{
	const struct call *call = &task->call;
	bool by_prctl = call->decoded.row == ROW_prctl_PR_SET_SECCOMP;
	struct sock_fprog program;

	*flags = by_prctl ? 0 : (u32)argument(call, 1);
	*code = strict;
	if (call->decoded.row == ROW_seccomp_SECCOMP_SET_MODE_STRICT ||
	    (by_prctl && argument(call, 1) == SECCOMP_MODE_STRICT))
		return *flags || length_of(task->filters) ? -EINVAL : (s64)COUNT_OF(strict);
	if (*flags & ~(u32)KNOWN_FLAGS || (by_prctl && argument(call, 1) != SECCOMP_MODE_FILTER))
		return -EINVAL;
	if (!task_read(task, &program, argument(call, 2), sizeof(program)))
		return -EFAULT;
	struct sock_filter *copy = task_keep(task, calloc(program.len + 1UL, sizeof(*copy)));

	*code = copy;
	if (!task_read(task, copy, (u64)program.filter, program.len * sizeof(*copy)))
		return program.filter ? -EFAULT : -EINVAL;
	return bpf_is_valid(copy, program.len) ? program.len : -EINVAL;
}

/*
 * A filter sees 32 bits at a time. The end of a mapping counts, since it may be used as a bound. A
 * small number never does, so that the numbers of calls are compared however much is mapped.
 */
static bool is_half_an_address(const struct task *task, u32 half)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;

	while (half >= ADDRESS_FLOOR && mapping_next(maps, &mapping)) {
		struct range range = mapping.range;

		if (!window_overlaps(range.start, 1) &&
		    ((half >= range.start >> 32 && half <= range.end >> 32) ||
		     (u32)(half - range.start) <= range.end - range.start))
			return true;
	}
	return false;
}

static bool is_same_step(const struct task *task, const struct sock_filter *own, const u8 *bytes)
{
	struct sock_filter leaders;

	memcpy(&leaders, bytes, sizeof(leaders));
	if (own->code != leaders.code || own->jt != leaders.jt || own->jf != leaders.jf)
		return false;
	return own->k == leaders.k ||
	       (BPF_CLASS(own->code) == BPF_JMP && BPF_OP(own->code) != BPF_JA &&
		is_half_an_address(task, own->k));
}

bool filters_differ_only_in_addresses(struct task *task, const u8 *entry, size_t size)
{
	const struct writer *own = &task->call.entry;
	const struct sock_filter *code;
	u32 flags;
	s64 length = read_program(task, &flags, &code);

	if (length < 0 || code == strict || size != own->size ||
	    size < (size_t)length * sizeof(*code))
		return false;
	/* The program is the last thing in an entry. */
	size_t head = size - (size_t)length * sizeof(*code);

	for (s64 i = 0; i < length; i++)
		if (!is_same_step(task, &code[i], entry + head + (size_t)i * sizeof(*code)))
			return false;
	return !memcmp(entry, own->start, head);
}

static s64 add_filter(struct task *task)
{
	const struct sock_filter *code;
	struct task *thread;
	u32 flags;
	s64 length = read_program(task, &flags, &code), refused;

	if (length < 0)
		return length;
	if (length_of(task->filters) + (u64)length > INSTRUCTIONS_MAX)
		return -ENOMEM;
	/* Strict mode needs no privilege, and allows no exec that could gain any. */
	if (code == strict)
		TASK_CALL(task, SYS_prctl, PR_SET_NO_NEW_PRIVS, 1);
	if ((refused = tell_kernel(task, flags)))
		return refused;
	struct filters *filters = with_room(task->filters, (size_t)length + CHARGE_PER_FILTER);

	filters->code[filters->length].k = (u32)length;
	memcpy(&filters->code[filters->length + 1], code, (size_t)length * sizeof(*code));
	filters->length += (size_t)length + CHARGE_PER_FILTER;
	set_filters(task, filters);
	/* An empty list refuses nothing, but says that all of the thread's calls trap. */
	LIST_FOREACH (thread, &task->process->tasks, link) {
		bool syncs = flags & SECCOMP_FILTER_FLAG_TSYNC;

		if (thread == task || !group_seats(thread))
			continue;
		set_filters(thread, with_room(syncs ? filters : thread->filters, 0));
		thread->gained_filter |= syncs;
	}
	return 0;
}

static void lead_filter(struct task *task, Dmvx__Annex *annex)
{
	(void)annex;
	task->call.result = add_filter(task);
}

static void follow_filter(struct task *task, const Dmvx__Annex *annex)
{
	s64 result = task->call.result ? 0 : add_filter(task);

	(void)annex;
	if (result)
		task_fail(task, "cannot add the program's seccomp filter: %s",
			  strerror((int)-result));
}

/* ROW_filtered has the refusal as its argument. A process that must die does so here. */
static void lead_refusal(struct task *task, Dmvx__Annex *annex)
{
	u32 refusal = (u32)argument(&task->call, 0);
	u64 handled = signal_dispositions(&task->tracee).caught & ~signal_mask(&task->tracee);

	(void)annex;
	if (filters_fail_with(refusal, &task->call.result))
		return;
	task->call.result = 0;
	if ((refusal & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_TRAP ||
	    !(handled & SIGNAL_BIT(SIGSYS)))
		task_call(task, NUMBER_OF_DEATH, (u64[CALL_ARGS]){ 0 });
}

static void raise_trap(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u32 refusal = (u32)argument(call, 0);
	siginfo_t info = { .si_signo = SIGSYS,
			   .si_code = SIGSYS_BY_SECCOMP,
			   .si_errno = (int)(refusal & SECCOMP_RET_DATA) };

	(void)annex;
	if ((refusal & SECCOMP_RET_ACTION_FULL) != SECCOMP_RET_TRAP)
		return;
	info.si_call_addr = (void *)registers_pc(&task->tracee.site);
	info.si_syscall = (int)registers_number(&task->tracee.site);
	info.si_arch = ARCH_AUDIT;
	/* If another signal has come first, the call is made again after that one's handler. */
	call->result = call->flags & RECORD_SIGNAL_FOLLOWS ? -ERESTARTNOINTR : -ENOSYS;
	if (!(call->flags & RECORD_SIGNAL_FOLLOWS))
		signal_deliver(task, &info, true);
}

const struct hooks filter_hooks = { .lead = lead_filter, .follow = follow_filter };
const struct hooks filtered_hooks = { .lead = lead_refusal, .after = raise_trap };

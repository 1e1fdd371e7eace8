// SPDX-License-Identifier: MIT
/*
 * Arbitration, just before the seccomp filters run. A call is either skipped or left to the
 * filters, all of them. The module never allows one.
 */
#include <linux/compat.h>
#include <linux/kprobes.h>
#include <linux/nospec.h>
#include <linux/random.h>
#include <linux/sched/task_stack.h>
#include <linux/seccomp.h>
#include <linux/version.h>
#include <asm/syscall.h>
#include <asm/unistd.h>

#include "arbiter.h"

enum verdict {
	FILTER,
	SKIP,
};

static void issue_token(struct dmvx_visit *visit, struct pt_regs *regs)
{
	do
		visit->token = get_random_u64();
	while (!visit->token);
	*dmvx_token(regs) = visit->token;
}

static enum verdict redirect(struct dmvx_task *task, struct pt_regs *regs, unsigned int number)
{
	const struct dmvx_registration *given = &task->variant->given;
	struct dmvx_visit *visit = &task->visit;

	if (number >= DMVX_CALLS)
		return FILTER;
	number = array_index_nospec(number, DMVX_CALLS);
	if (!given->policy.calls[number].redirected)
		return FILTER;
	visit->number = number;
	visit->first_argument = dmvx_first_argument(regs);
	visit->spent = false;
	visit->latest = false;
	visit->interrupted = false;
	dmvx_save(&visit->site, regs);
	dmvx_enter(regs, given->entry, given->window);
	issue_token(visit, regs);
	return SKIP;
}

/* Right or wrong, a token is tried only once. */
static bool take_token(struct dmvx_visit *visit, struct pt_regs *regs)
{
	u64 token = visit->token;

	visit->token = 0;
	return token && *dmvx_token(regs) == token;
}

/* To the address that the filter allows, with a new token for whatever ipmon does next. */
static void pass(struct dmvx_visit *visit, struct pt_regs *regs)
{
	dmvx_jump(regs, instruction_pointer(regs) + DMVX_CALL_LENGTH);
	issue_token(visit, regs);
}

static bool is_own_call(const struct dmvx_visit *visit, struct pt_regs *regs, unsigned int number)
{
	if (visit->spent)
		return false;
	if (number == __NR_restart_syscall)
		return visit->interrupted;
	return number == visit->number && dmvx_first_argument(regs) == visit->first_argument;
}

static bool is_aid(const struct dmvx_task *task, unsigned int number)
{
	const struct dmvx_policy *policy = &task->variant->given.policy;
	unsigned long aids = policy->calls[task->visit.number].aids;
	unsigned int aid;

	for_each_set_bit(aid, &aids, DMVX_AIDS)
		if (policy->aids[aid] == number)
			return true;
	return false;
}

static enum verdict at_gate(struct dmvx_task *task, struct pt_regs *regs, unsigned int number)
{
	struct dmvx_visit *visit = &task->visit;

	if (!take_token(visit, regs))
		return FILTER;
	visit->latest = is_own_call(visit, regs, number);
	visit->spent |= visit->latest;
	if (visit->latest || is_aid(task, number))
		pass(visit, regs);
	return FILTER;
}

/* The filter decides which calls are ipmon's own waits. */
static enum verdict at_wait_gate(struct dmvx_visit *visit, struct pt_regs *regs,
				 unsigned int number)
{
	unsigned long result = dmvx_first_argument(regs);

	if (!take_token(visit, regs))
		return FILTER;
	switch (number) {
	case DMVX_NR_RETURN:
		dmvx_restore(regs, &visit->site);
		dmvx_finish(regs, result);
		return SKIP;
	case DMVX_NR_HAND_OVER:
		dmvx_restore(regs, &visit->site);
		return FILTER;
	default:
		visit->latest = false;
		pass(visit, regs);
		return FILTER;
	}
}

static enum verdict arbitrate(struct dmvx_task *task, struct pt_regs *regs)
{
	const struct dmvx_registration *given = &task->variant->given;
	unsigned int number = syscall_get_nr(current, regs);
	unsigned long site = instruction_pointer(regs);

	/* The vsyscall page's emulation lies above TASK_SIZE, and may not be moved. */
	if (in_compat_syscall() || site >= TASK_SIZE)
		return FILTER;
	if (site + DMVX_CALL_LENGTH == given->gate)
		return at_gate(task, regs, number);
	if (site + DMVX_CALL_LENGTH == given->wait_gate)
		return at_wait_gate(&task->visit, regs, number);
	if (site - given->window < given->window_size || site - task->exempt < task->exempt_size)
		return FILTER;
	return redirect(task, regs, number);
}

/*
 * skip_call() runs in place of the kernel's function that runs the filters. Linux 7.3 renamed that
 * function, and changed what its result means: the old -1 would now permit the call, past every
 * filter. So each name stands beside its own result, and a change of type fails the build.
 */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
#define RUN_FILTERS "__seccomp_permit_syscall"
static bool skip_call(void)
{
	return false;
}
static_assert(__same_type(skip_call, __seccomp_permit_syscall));
#else
#define RUN_FILTERS "__secure_computing"
static int skip_call(void)
{
	return -1;
}
static_assert(__same_type(__secure_computing, int(void)) ||
	      __same_type(__secure_computing, int(const struct seccomp_data *)));
#endif

static int before_filters(struct kprobe *probe, struct pt_regs *kernel_regs)
{
	struct dmvx_task *task = dmvx_task_current();

	if (!task || arbitrate(task, current_pt_regs()) == FILTER)
		return 0;
	instruction_pointer_set(kernel_regs, (unsigned long)skip_call);
	return 1;
}

/* Having this keeps the probe from being optimised into a form that ignores the jump above. */
static void after_probe(struct kprobe *probe, struct pt_regs *kernel_regs, unsigned long flags)
{
}

/*
 * Every restart passes here, even one that no tracer hears of, as after a freeze. A call that was
 * interrupted has done nothing, so it may come to the gate once more.
 */
static int before_signal(struct kprobe *probe, struct pt_regs *kernel_regs)
{
	struct dmvx_task *task = dmvx_task_current();

	if (task && task->visit.latest &&
	    dmvx_was_interrupted(current_pt_regs(), task->variant->given.gate)) {
		task->visit.spent = false;
		task->visit.interrupted = true;
	}
	return 0;
}

static struct kprobe call_probe = {
	.symbol_name = RUN_FILTERS,
	.pre_handler = before_filters,
	.post_handler = after_probe,
};

static struct kprobe signal_probe = {
	.symbol_name = "get_signal",
	.pre_handler = before_signal,
};

static struct kprobe *probes[] = { &signal_probe, &call_probe };

int dmvx_calls_init(void)
{
	int error = register_kprobes(probes, ARRAY_SIZE(probes));

	if (error)
		pr_err("cannot probe %s and %s: error %d; use the seccomp arbiter\n",
		       call_probe.symbol_name, signal_probe.symbol_name, error);
	return error;
}

void dmvx_calls_exit(void)
{
	unregister_kprobes(probes, ARRAY_SIZE(probes));
}

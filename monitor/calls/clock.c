/* The processor's own counter traps, and a read of it is replicated like a call. */

#include "monitor/calls/internal.h"
#include "monitor/image/cpu.h"

static void lead_clock(struct task *task, Dmvx__Annex *annex)
{
	hook_pass_turn(task, annex);
	task->call.result = (s64)(cpu_read_clock(task) & INT64_MAX);
}

static void give_clock(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	cpu_give_clock(task, (u64)task->call.result);
}

const struct hooks rdtsc_hooks = { .lead = lead_clock, .after = give_clock };

bool clock_emulate(struct task *task, bool *reads_counter)
{
	if (task->tracee.signals.fault.si_signo != SIGSEGV ||
	    task->tracee.signals.fault.si_code != SI_KERNEL)
		return false;
	enum trap trap = cpu_emulate(task);

	if (trap != TRAP_NONE)
		signal_hide_fault(task);
	if (trap != TRAP_CLOCK)
		return trap == TRAP_DONE;
	*reads_counter = !image_in_loader(task);
	/* The loader reads it only for its own statistics. */
	if (!*reads_counter)
		cpu_give_clock(task, cpu_read_clock(task));
	return true;
}

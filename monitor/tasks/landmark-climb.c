/*
 * A task is most often stopped deep inside something that its loop calls. Such a function may be
 * called from many places, and what lies on the stack near it then means something else at each
 * visit. So the leader first lets the task return, as far as the function that holds the loop.
 */
#include "monitor/tasks/choosing.h"

#define CALLERS_MAX 64

/* A loop that polls for longer than this is itself the place for a tether. */
#define POLLING_PATIENCE MILLISECOND

static bool comes_to(struct choosing *search, u64 address)
{
	u64 patience = search->scout->polls_one_place ? POLLING_PATIENCE : search->quiet;

	pursuit_move_trap(search->pursuit, TRAP_EXECUTION, address);
	return pursuit_next_visit(search->pursuit, patience);
}

/* The first return that does not come shows which function holds the loop. */
static bool climb(struct choosing *search)
{
	struct tracee *tracee = &search->task->tracee;
	struct unwind_start start = registers_unwind(&tracee->site, NULL);
	u64 callers[CALLERS_MAX + 1] = { 0 };
	unsigned reached = 0;

	backtrace_addresses(callers, CALLERS_MAX, tracee->tid, &start);
	while (callers[reached + 1] && comes_to(search, callers[reached + 1]))
		reached++;
	return reached && comes_to(search, callers[reached]);
}

bool choosing_climb(struct choosing *search)
{
	const struct tracee *tracee = &search->task->tracee;
	u64 sp = registers_sp(&tracee->site);

	/* If it began in that function, the wait has most likely left it in a call again. */
	return climb(search) || (!search->pursuit->is_over && !tracee->dead &&
				 registers_sp(&tracee->site) < sp && climb(search));
}

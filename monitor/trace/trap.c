#include "monitor/trace/trap.h"

#include <sys/mman.h>
#include <sys/syscall.h>

#include "monitor/trace/internal.h"

#define GO_ON STOP_CARRIER
#define PENDING_MAX 32

/* What a run under a stub needs to undo it. */
struct patch {
	struct stub stub;
	u8 original[JUMP_SIZE_MAX];
};

bool term_is_valid(const struct term *term)
{
	if (term->kind == TERM_VECTOR)
		return term->base < CPU_VECTOR;
	return term->kind < TERM_VECTOR && term->base < CPU_GENERAL &&
	       (term->kind != TERM_DISTANCE || (u32)term->offset < CPU_GENERAL);
}

bool term_read(const struct tracee *tracee, const struct cpu_state *cpu, const struct term *term,
	       u32 *value)
{
	const u64 *general = cpu->general;

	if (term->kind == TERM_VECTOR)
		*value = cpu->vector[term->base];
	else if (term->kind == TERM_DISTANCE)
		*value = (u32)(general[term->base] - general[term->offset]);
	else if (term->kind != TERM_MEMORY)
		*value = (u32)(general[term->base] >> (term->kind == TERM_HIGH ? 32 : 0));
	else if (!tracee_read(tracee, value, general[term->base] + (u64)term->offset, sizeof(u32)))
		return false;
	*value &= term->mask;
	return true;
}

static u64 area_of(u64 stub)
{
	return stub & ~(page_size() - 1);
}

static bool map_at(struct tracee *tracee, u64 at, u64 size, u64 rights)
{
	u64 arguments[CALL_ARGS] = { at, size, rights,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED_NOREPLACE, ~0UL };

	return tracee_call(tracee, SYS_mmap, arguments) == (s64)at;
}

static void unmap(struct tracee *tracee, u64 at, u64 size)
{
	tracee_call(tracee, SYS_munmap, (u64[CALL_ARGS]){ at, size });
}

bool trap_open(struct tracee *tracee, struct trap *trap)
{
	u64 stub;

	if (trap->stub)
		return true;
	tracee_park(tracee);
	for (unsigned choice = 0; (stub = stub_address(trap->address, choice)); choice++) {
		if (!map_at(tracee, area_of(stub), STUB_DATA_AT, PROT_READ | PROT_EXEC))
			continue;
		if (map_at(tracee, area_of(stub) + STUB_DATA_AT, page_size(),
			   PROT_READ | PROT_WRITE))
			break;
		unmap(tracee, area_of(stub), STUB_DATA_AT);
	}
	trap->stub = stub;
	return stub;
}

void trap_close(struct tracee *tracee, struct trap *trap)
{
	if (!trap->stub)
		return;
	tracee_park(tracee);
	unmap(tracee, area_of(trap->stub), STUB_DATA_AT + page_size());
	trap->stub = 0;
}

/* The kernel reports an interruption first, and the fault would then hit the monitor's own calls.
 */
static bool has_pending_fault(const struct tracee *tracee)
{
	siginfo_t pending[PENDING_MAX];
	long count = ptrace(PTRACE_PEEKSIGINFO, tracee->tid,
			    &(struct __ptrace_peeksiginfo_args){ .nr = PENDING_MAX }, pending);

	for (long i = 0; i < count; i++)
		if (signal_is_fault(&pending[i]))
			return true;
	return false;
}

bool trap_can_start(struct tracee *tracee)
{
	struct registers *site = &tracee->site;

	if (registers_pc(site) - tracing.window < WINDOW_SIZE || has_pending_fault(tracee) ||
	    (registers_in_call(site) && is_restart(registers_result(site))))
		return false;
	registers_leave_call(site);
	return true;
}

/* A call or a fault is taken back, so that the thread makes it again once the trap has gone. */
static enum stop resume_once(struct tracee *tracee, enum __ptrace_request request)
{
	registers_set(tracee->tid, &tracee->site);
	tracee->running = true;
	enum stop stop = tracee_continue(tracee, request, 0);

	tracee->running = tracee->probe = false;
	tracee->site = tracee->now;
	if (stop == STOP_CALL)
		registers_rewind(&tracee->site);
	else if (stop == STOP_FAULT)
		registers_jump(&tracee->site, fault_place(tracee));
	else if (stop == STOP_STEP)
		registers_leave_call(&tracee->site);
	return stop == STOP_INTERRUPT && !trap_can_start(tracee) ? GO_ON : stop;
}

/* A step too may be interrupted, and its own SIGTRAP must not be left pending. */
static enum stop resume(struct tracee *tracee, enum __ptrace_request request)
{
	enum stop stop;

	while ((stop = resume_once(tracee, request)) == GO_ON)
		;
	return stop;
}

static enum stop run_to_debug_register(struct tracee *tracee, const struct trap *trap)
{
	const siginfo_t *fault = &tracee->signals.fault;
	enum stop stop;

	if (trap->kind != TRAP_NONE && !debug_register_set(tracee, trap))
		return STOP_FAULT;
	stop = resume(tracee, PTRACE_CONT);
	if (trap->kind != TRAP_NONE)
		debug_register_set(tracee, NULL);
	if (stop != STOP_FAULT)
		return stop;
	return fault->si_signo == SIGTRAP && fault->si_code == TRAP_HWBKPT ? STOP_STEP : STOP_CALL;
}

static bool is_under_jump(const struct tracee *tracee, const struct trap *trap,
			  const struct stub *stub)
{
	return registers_pc(&tracee->site) - trap->address - 1 < stub->jump_size - 1;
}

static bool is_checking(const struct tracee *tracee, const struct trap *trap,
			const struct stub *stub)
{
	u64 pc = registers_pc(&tracee->site);

	return pc >= trap->stub && pc < stub->displaced[0].copy && pc != stub->sprung;
}

/* Moves the site from the stub to the place in the program that it stands for. */
static enum stop leave_stub(struct tracee *tracee, struct trap *trap, const struct stub *stub,
			    enum stop stop)
{
	while (stop != STOP_DEAD && is_checking(tracee, trap, stub)) {
		/* The base of a term need not be a pointer at every visit. */
		if (stop == STOP_FAULT)
			registers_jump(&tracee->site, stub->passed);
		stop = resume(tracee, PTRACE_SINGLESTEP);
		stop = stop == STOP_STEP ? STOP_INTERRUPT : stop;
	}
	u64 pc = registers_pc(&tracee->site);

	trap->counted = pc == stub->sprung || pc == stub->displaced[0].copy;
	if (pc == stub->sprung) {
		registers_jump(&tracee->site, trap->address);
		return stop == STOP_DEAD ? stop : STOP_STEP;
	}
	for (unsigned i = 0; i <= stub->displaced_count; i++)
		if (pc == stub->displaced[i].copy)
			registers_jump(&tracee->site, stub->displaced[i].original);
	if (stop != STOP_FAULT)
		return stop;
	/* A branch into the middle of the jump faults: see stub_address(). */
	return pc - trap->address - 1 < stub->jump_size - 1 ? STOP_INTERRUPT : STOP_CALL;
}

static enum stop run_patched(struct tracee *tracee, struct trap *trap, const struct patch *patch)
{
	const struct stub *stub = &patch->stub;
	enum stop stop;

	if (!tracee_write_code(tracee, trap->address, stub->jump, stub->jump_size))
		return STOP_FAULT;
	if (trap->counted && registers_pc(&tracee->site) == trap->address)
		registers_jump(&tracee->site, stub->displaced[0].copy);
	stop = resume(tracee, PTRACE_CONT);
	tracee_write_code(tracee, trap->address, patch->original, stub->jump_size);
	return leave_stub(tracee, trap, stub, stop);
}

static enum stop run_to_stub(struct tracee *tracee, struct trap *trap)
{
	u64 data_at = area_of(trap->stub) + STUB_DATA_AT;
	struct cpu_state cpu;
	struct patch patch;

	cpu_state_get(tracee, &cpu);
	struct stub_data data = { trap->left, trap->address, cpu.general[CPU_TLS] };

	if (!stub_build(tracee, trap, &patch.stub))
		return STOP_FAULT;
	if (is_under_jump(tracee, trap, &patch.stub)) {
		enum stop stop = resume(tracee, PTRACE_SINGLESTEP);

		trap->counted = false;
		return stop == STOP_DEAD			 ? stop
		       : stop == STOP_CALL || stop == STOP_FAULT ? STOP_CALL
								 : STOP_INTERRUPT;
	}
	if (!tracee_read(tracee, patch.original, trap->address, patch.stub.jump_size) ||
	    !tracee_write_code(tracee, trap->stub, patch.stub.code, patch.stub.size) ||
	    !tracee_write(tracee, data_at, &data, sizeof(data)))
		return STOP_FAULT;
	enum stop stop = run_patched(tracee, trap, &patch);

	tracee_read(tracee, &trap->left, data_at, sizeof(trap->left));
	return stop;
}

/* A fault that is blocked would reset its handler. A signal may be deferred meanwhile. */
enum stop trap_run(struct tracee *tracee, struct trap *trap)
{
	u64 mask = signal_mask(tracee), blocked = mask & FAULT_SIGNALS;
	bool was_deferred = tracee->signals.deferred;

	if (blocked)
		signal_set_mask(tracee, mask & ~blocked);
	enum stop stop = trap->kind == TRAP_STUB   ? run_to_stub(tracee, trap)
			 : trap->kind == TRAP_STEP ? resume(tracee, PTRACE_SINGLESTEP)
						   : run_to_debug_register(tracee, trap);

	if (blocked)
		signal_set_mask(tracee, signal_mask(tracee) | blocked);
	if (tracee->signals.deferred && !was_deferred)
		tracee->signals.mask |= blocked;
	return tracee->dead ? STOP_DEAD : stop;
}

bool trap_step(struct tracee *tracee, struct step *step)
{
	tracee->now = tracee->site;
	return !registers_in_call(&tracee->site) && step_predict(tracee, step) &&
	       trap_run(tracee, &(struct trap){ .kind = TRAP_STEP }) == STOP_STEP &&
	       registers_pc(&tracee->site) - tracing.window >= WINDOW_SIZE;
}

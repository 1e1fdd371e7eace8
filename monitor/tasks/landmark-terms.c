/* Where the leader puts its trap, and which value it makes a term of when two visits are alike. */
#include <stdlib.h>

#include "monitor/tasks/choosing.h"

#define STEPS_MAX 48
#define NEAR_BASE (64 * KIB)
#define COUNT_STEP_MAX (1U << 24)

/* Long enough for a count to stand out from what merely goes to and fro. */
#define GAP (MILLISECOND / 2)

/* How good a term is likely to be. One that depends on addresses leads no follower anywhere. */
enum merit {
	MERIT_NONE,
	MERIT_DOUBTFUL, /* A pointer, or what a call has left behind. */
	MERIT_HASH,
	MERIT_COUNT
};

struct candidate {
	struct term term;
	enum merit merit;
	unsigned rivals;
};

bool choosing_next_visit(struct choosing *search)
{
	return pursuit_next_visit(search->pursuit, search->quiet);
}

static bool is_written(const struct step *steps, unsigned count, u64 address)
{
	for (const struct step *step = steps; step < steps + count; step++)
		for (unsigned i = 0; i < step->count; i++)
			if (address - step->writes[i].address < step->writes[i].size)
				return true;
	return false;
}

/* A loop that goes through an array reads another place in its next round. */
static bool polls_again(struct scout *scout, unsigned count)
{
	struct step step;

	while (*scout->polled && count-- && trap_step(&scout->pursuit.task->tracee, &step))
		for (size_t i = 0; step.read && i < POLLED_MAX; i++)
			if (step.read == scout->polled[i])
				return true;
	return false;
}

/*
 * Notes what a short loop polls, and gives the stack pointer of its outermost frame. What a loop
 * calls is more likely to be used for other things too, and to depend on addresses.
 */
static u64 look_around(struct scout *scout)
{
	struct tracee *tracee = &scout->pursuit.task->tracee;
	u64 sp = registers_sp(&tracee->site), start = registers_pc(&tracee->site);
	struct step steps[STEPS_MAX / 2];
	unsigned count = 0;
	bool is_short = false;

	for (; count < COUNT_OF(steps) && !is_short && trap_step(tracee, &steps[count]); count++) {
		sp = larger(sp, registers_sp(&tracee->site));
		/* The first step of a parked task only leaves its call. */
		is_short = count && registers_pc(&tracee->site) == start;
	}
	memset(scout->polled, 0, sizeof(scout->polled));
	for (unsigned i = 0, polled = 0; is_short && i < count && polled < POLLED_MAX; i++)
		if (steps[i].read && !is_written(steps, count, steps[i].read))
			scout->polled[polled++] = steps[i].read;
	scout->is_short = is_short;
	scout->polls_one_place = polls_again(scout, count);
	return sp;
}

/* Just after a call, most registers hold only what that has left in them. */
static u32 residue(const struct scout *scout)
{
	return scout->has_climbed ? ~CPU_KEPT_BY_CALLS : 0;
}

/*
 * Steps to where a trap fits. If it may look around, it prefers a place where no branch is likely
 * to lead into the middle of the jump: a long instruction, or a branch's own target.
 */
bool choosing_place_trap(struct choosing *search, bool looks_around)
{
	struct tracee *tracee = &search->task->tracee;
	u64 sp = looks_around ? look_around(search->scout) : 0;

	search->scout->has_climbed = looks_around && choosing_climb(search);
	looks_around &= !search->scout->has_climbed;
	u64 pc = registers_pc(&tracee->site), last = pc;

	for (unsigned steps = 0; steps < STEPS_MAX; steps++) {
		unsigned displaced = stub_displaces(tracee, pc);
		bool is_good = (displaced == 1 || pc < last) && registers_sp(&tracee->site) >= sp;

		if (displaced && (!looks_around || is_good || steps > STEPS_MAX / 2)) {
			pursuit_move_trap(search->pursuit, TRAP_STUB, pc);
			search->scout->moving = residue(search->scout);
			snapshot_free(&search->snapshot);
			return choosing_next_visit(search);
		}
		if (!trap_step(tracee, &(struct step){ 0 }))
			return false;
		last = pc;
		pc = registers_pc(&tracee->site);
	}
	return false;
}

/* Among equals it draws lots, so that a term which failed is not chosen for ever. */
static void consider(struct candidate *best, enum merit merit, struct term term)
{
	if (merit > best->merit)
		*best = (struct candidate){ .merit = merit };
	if (merit == best->merit && !arc4random_uniform(++best->rivals))
		best->term = term;
}

static enum merit merit_of(u32 from, u32 to)
{
	return smaller(to - from, from - to) < COUNT_STEP_MAX ? MERIT_COUNT : MERIT_HASH;
}

/* By its distance from a pointer into the same mapping that stands still, or else within its page.
 */
static void consider_pointer(const struct choosing *search, struct candidate *best, u16 moving)
{
	const u64 *then = search->then.general, *now = search->now.general;
	const struct mapping *mapping = atlas_find(&search->atlas, now[moving]);
	struct term term = { TERM_LOW, moving, .mask = PAGE_OFFSET };
	u64 nearest = UINT64_MAX;

	for (s32 base = 0; base < CPU_GENERAL; base++) {
		u64 distance = smaller(now[moving] - now[base], now[base] - now[moving]);

		if (then[base] == now[base] && distance < nearest && mapping &&
		    range_holds(atlas_module(&search->atlas, now[moving]), now[base] - 1)) {
			term = (struct term){ TERM_DISTANCE, moving, base, .mask = ~0U };
			nearest = distance;
		}
	}
	if ((then[moving] ^ now[moving]) & term.mask)
		consider(best, MERIT_DOUBTFUL, term);
}

static struct candidate best_register(const struct choosing *search)
{
	const struct cpu_state *then = &search->then, *now = &search->now;
	struct candidate best = { 0 };

	for (u16 i = 0; i < (u16)(2 * CPU_PC + CPU_VECTOR); i++) {
		u16 half = i % 2, word = (u16)(i - 2 * CPU_PC);
		bool is_general = i < 2 * CPU_PC;
		u64 old = is_general ? then->general[i / 2] : 0;
		u64 new = is_general ? now->general[i / 2] : 0;

		if (!is_general) {
			memcpy(&old, &then->vector[word - half], sizeof(old));
			memcpy(&new, &now->vector[word - half], sizeof(new));
		}
		u32 from = (u32)(old >> 32 * half), to = (u32)(new >> 32 * half);
		bool is_address = atlas_shows_address(&search->atlas, new, half) ||
				  atlas_shows_address(&search->atlas, old, half);

		if (from == to)
			continue;
		if (is_address && is_general && !half)
			consider_pointer(search, &best, i / 2);
		else if (!is_address && is_general)
			consider(&best,
				 residue(search->scout) >> i / 2 & 1 ? MERIT_DOUBTFUL
								     : merit_of(from, to),
				 (struct term){ half ? TERM_HIGH : TERM_LOW, i / 2, .mask = ~0U });
		else if (!is_address)
			consider(&best, search->scout->has_climbed ? MERIT_DOUBTFUL : MERIT_HASH,
				 (struct term){ TERM_VECTOR, word, .mask = ~0U });
	}
	return best;
}

static bool add_term(struct choosing *search, struct term term)
{
	struct trap *trap = search->trap;

	snapshot_free(&search->snapshot);
	if (trap->term_count == TERMS_MAX)
		return false;
	trap->terms[trap->term_count++] = term;
	return true;
}

/* One word of a floating-point number comes back each time that the number has doubled. */
static bool add_number(struct choosing *search, struct term term)
{
	u16 count = number_words(&term);

	term.base = (u16)(term.base & (count == 3 ? ~3 : ~1));
	for (; count && add_term(search, term); count--)
		term.base++;
	return !count;
}

static bool add_register(struct choosing *search, struct term term)
{
	return term.kind == TERM_VECTOR ? add_number(search, term) : add_term(search, term);
}

/* A register that keeps its distance from the address in every variant, or -1. */
static s32 base_for(const struct choosing *search, u64 address)
{
	const u64 *general = search->now.general;
	struct range module = atlas_module(&search->atlas, address);
	u64 nearest = INT32_MAX;
	s32 best = -1;

	if (range_holds(module, general[CPU_PC]))
		return CPU_PC;
	for (s32 base = 0; base < CPU_GENERAL; base++) {
		u64 distance = smaller(address - general[base], general[base] - address);
		bool is_fixed = (base == CPU_SP || base == CPU_TLS) && distance < NEAR_BASE;

		if ((is_fixed || address == search->followed) && distance < nearest &&
		    range_holds(module, general[base])) {
			best = base;
			nearest = distance;
		}
	}
	return best;
}

/* Memory that no register leads to is found through the instruction that writes it. */
static bool use_change(struct choosing *search, const struct change *change)
{
	s32 base = base_for(search, change->address);

	if (base >= 0)
		return add_term(search,
				(struct term){ TERM_MEMORY, (u16)base,
					       (s32)(change->address - search->now.general[base]),
					       .mask = change->is_address ? PAGE_OFFSET : ~0U });
	search->followed = change->address;
	pursuit_move_trap(search->pursuit, TRAP_WRITE, change->address);
	return pursuit_run(search->pursuit, search->quiet) == CHASE_SPRUNG &&
	       choosing_place_trap(search, false);
}

/* Lets the loop run on for a moment, and then to a visit at which the terms hold again. */
static bool leave_gap(struct choosing *search)
{
	struct trap *trap = search->trap;
	u32 term_count = trap->term_count;

	search->has_gap = true;
	trap->term_count = 0;
	trap->left = TRAP_NEVER;
	enum chase chase = pursuit_run(search->pursuit, GAP);

	trap->term_count = term_count;
	trap->left = term_count ? TRAP_NEVER : 1;
	if (chase == CHASE_TIME_UP)
		chase = pursuit_run(search->pursuit, search->quiet);
	/* If the terms no longer come back, any visit will do to begin again. */
	if (chase == CHASE_TIME_UP) {
		snapshot_free(&search->snapshot);
		return choosing_next_visit(search);
	}
	return chase == CHASE_SPRUNG;
}

bool choosing_tell_apart(struct choosing *search)
{
	struct candidate best = best_register(search);
	u64 floor = search->now.general[CPU_SP] - (search->scout->has_climbed ? 0 : STACK_BELOW);
	struct change change;

	/* Amid a long loop a register may hold any count, so the best one is sought in memory. */
	if (best.merit > MERIT_DOUBTFUL &&
	    (search->scout->is_short || search->scout->has_climbed || search->followed))
		return add_register(search, best.term);
	if (!search->snapshot.bytes) {
		snapshot_take(&search->snapshot, search->task, &search->atlas);
		search->has_gap = false;
		return true;
	}
	if (!snapshot_compare(&search->snapshot, search->task, &search->atlas, floor, &change) &&
	    !memcmp(&search->then, &search->now, sizeof(search->now))) {
		search->scout->landmark.repeats = true;
		return true;
	}
	if (change.address && !search->has_gap)
		return leave_gap(search);
	/* What only goes to and fro may do so at each of a pointer's many values. */
	if (best.merit && (!change.address || change.is_address || change.step < 3))
		return add_register(search, best.term);
	return change.address && use_change(search, &change);
}

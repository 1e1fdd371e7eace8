/* A follower runs its task to a landmark. */
#include <math.h>
#include <stdlib.h>

#include "base/cleanup.h"
#include "monitor/tasks/landmark.h"

/* Of fewer, a term may be a multiple by chance. */
#define COUNTED_VISITS_MIN 1000
#define DISTANCE_MAX 100
#define FLOATING_DISTANCE_MAX 100000
#define PACE_ERROR_MAX 4

#define STUB_SLOWNESS_MAX 24
#define HOP_MIN 2
#define NESTING_MAX 4

/* How much longer than the leader a follower may take over the same visits. */
#define HOST_SLOWNESS_MAX 8

struct seeking {
	struct pursuit *pursuit;
	const struct landmark *landmark;
	u64 (*more)(struct pursuit *pursuit);
	u64 deadline;
	struct atlas atlas;

	/* At the last visit at which the terms held. */
	struct snapshot snapshot;
	struct cpu_state cpu;
	struct scene own;
};

bool landmark_is_valid(const struct landmark *landmark)
{
	if (landmark->term_count > TERMS_MAX || landmark->visits_time > VISITS_TIME_MAX)
		return false;
	for (u64 i = 0; i < landmark->term_count; i++)
		if (!term_is_valid(&landmark->terms[i]))
			return false;
	return true;
}

static u64 locate(const struct seeking *search)
{
	const struct landmark *landmark = search->landmark;
	const struct mapping *mapping = search->atlas.mappings;

	for (; mapping < search->atlas.mappings + search->atlas.count; mapping++) {
		u64 pc = mapping->range.start + landmark->offset -
			 (landmark->in_file ? mapping->offset : 0);

		if (mapping->executable && (*mapping->name == '/') == landmark->in_file &&
		    range_holds(mapping->range, pc) &&
		    code_shape(&search->pursuit->task->tracee, pc) == landmark->shape)
			return pc;
	}
	return 0;
}

static bool spring(struct seeking *search)
{
	enum chase chase = CHASE_TIME_UP;

	while (chase == CHASE_TIME_UP) {
		u64 now = pursuit_clock(search->pursuit);

		if (now >= search->deadline)
			search->deadline = now + search->more(search->pursuit);
		if (now >= search->deadline)
			break;
		chase = pursuit_run(search->pursuit, search->deadline - now);
	}
	return chase == CHASE_SPRUNG;
}

/*
 * The leader's variant can write the stream, and so name the middle of an instruction. Nothing is
 * patched until the processor itself has shown that an instruction starts there.
 */
static bool set_trap(struct seeking *search)
{
	struct pursuit *pursuit = search->pursuit;
	const struct landmark *landmark = search->landmark;
	u64 pc = locate(search);

	pursuit_move_trap(pursuit, TRAP_EXECUTION, pc);
	if (!pc || !spring(search))
		return false;
	pursuit_move_trap(pursuit, TRAP_STUB, pc);
	pursuit->trap.term_count = (u32)landmark->term_count;
	memcpy(pursuit->trap.terms, landmark->terms, sizeof(landmark->terms));
	return true;
}

/* This task may pass the same instruction on its way to the loop that the leader's is in. */
static bool has_come_round(struct seeking *search)
{
	struct task *task = search->pursuit->task;
	struct cpu_state before = search->cpu;
	struct change change;

	cpu_state_get(&task->tracee, &search->cpu);
	if (search->snapshot.bytes && !memcmp(&before, &search->cpu, sizeof(before)) &&
	    !snapshot_compare(&search->snapshot, task, &search->atlas, 0, &change))
		return true;
	snapshot_take(&search->snapshot, task, &search->atlas);
	return false;
}

static long double as_number(const u32 words[3], unsigned count)
{
	long double extended = 0;
	double plain;

	memcpy(&extended, words, 3 * sizeof(*words));
	memcpy(&plain, words, sizeof(plain));
	return count == 3 ? extended : plain;
}

/* Runs to the next visit, and gives what those terms hold there. */
static long double next_number(struct pursuit *pursuit, const struct term *terms, u64 patience)
{
	const struct tracee *tracee = &pursuit->task->tracee;
	struct cpu_state cpu;
	u32 words[3] = { 0 };

	if (!pursuit_next_visit(pursuit, patience))
		return NAN;
	cpu_state_get(tracee, &cpu);
	for (unsigned i = 0; i < number_words(terms); i++)
		term_read(tracee, &cpu, &terms[i], &words[i]);
	return as_number(words, number_words(terms));
}

/* The same as below, if the terms from that one on are the words of a floating-point count. */
static s64 floating_distance(struct pursuit *pursuit, const struct landmark *landmark, u64 index,
			     u32 beyond)
{
	const struct term *terms = &landmark->terms[index];
	unsigned count = number_words(terms);
	u32 first[3] = { 0 }, final[3] = { 0 };

	if (terms->base % (count == 3 ? 4 : 2) || index + count > landmark->term_count)
		return 0;
	for (unsigned i = 0; i < count; i++) {
		first[i] = terms[i].value;
		final[i] = landmark->final_values[index + i];
		if (terms[i].kind != TERM_VECTOR)
			return 0;
	}
	long double start = as_number(first, count), change = as_number(final, count) - start;
	long double before = next_number(pursuit, terms, landmark->visits_time);
	long double own = next_number(pursuit, terms, landmark->visits_time);
	long double pace = (own - before) * landmark->visits / change;
	long double to_go = (start - own) / change + beyond;

	/* Any three numbers give a distance, but only a count keeps its mean pace at each visit. */
	if (!(pace > 1.0 / PACE_ERROR_MAX && pace < PACE_ERROR_MAX) ||
	    fabsl(to_go) > FLOATING_DISTANCE_MAX)
		return 0;
	return (s64)to_go + (to_go < 0 ? -1 : 1);
}

/*
 * A term that was added because others came round, and that moves less often than the trap is
 * visited, is most likely an outer loop's count. It cannot tell where in a pass the task is.
 */
static s64 outer_distance(const struct tracee *tracee, const struct cpu_state *cpu,
			  const struct landmark *landmark, u32 beyond)
{
	u64 last = landmark->term_count - 1;
	u32 own;

	if (landmark->term_count < 2 || !term_read(tracee, cpu, &landmark->terms[last], &own))
		return 0;
	s64 change = (s32)(landmark->final_values[last] - landmark->terms[last].value);
	s64 to_go = (s32)(landmark->terms[last].value + beyond * (u32)change - own);

	if (!change || 2 * (u64)llabs(change) > landmark->visits ||
	    llabs(to_go / change) > DISTANCE_MAX)
		return 0;
	return to_go / change + (to_go * change > 0 ? 1 : -1);
}

static s64 distance_to_go(struct pursuit *pursuit, const struct landmark *landmark, u32 beyond)
{
	const struct tracee *tracee = &pursuit->task->tracee;
	struct cpu_state cpu;
	u32 own;

	cpu_state_get(tracee, &cpu);
	for (u64 i = 0; i < landmark->term_count && landmark->visits >= COUNTED_VISITS_MIN; i++) {
		const struct term *term = &landmark->terms[i];
		s64 change = (s32)(landmark->final_values[i] - term->value);
		s64 floating = floating_distance(pursuit, landmark, i, beyond);

		if (floating)
			return floating;
		if (!change || (u64)llabs(change) % landmark->visits ||
		    !term_read(tracee, &cpu, term, &own))
			continue;
		s64 to_go = (s32)(term->value + beyond * (u32)change - own);

		return to_go / change + (to_go && (to_go < 0) != (change < 0) ? -1 : 1);
	}
	return outer_distance(tracee, &cpu, landmark, beyond);
}

/* The stub slows the shortest loops many times over, so the task runs without it in small hops. */
s64 landmark_approach(struct pursuit *pursuit, const struct landmark *landmark, u32 beyond)
{
	s64 left = distance_to_go(pursuit, landmark, beyond), before = INT64_MAX;

	while (left > HOP_MIN && left <= before) {
		u64 hop = (u64)left * landmark->visits_time / STUB_SLOWNESS_MAX;

		/* What seemed a count may be none, and then it names any distance. */
		if (!pursuit_hop(pursuit, smaller(hop, VISITS_TIME_MAX), landmark->visits_time))
			return 0;
		before = left - 1;
		left = distance_to_go(pursuit, landmark, beyond);
	}
	return left;
}

static struct finding compare(struct seeking *search, const struct scene *leaders,
			      const struct finding *earlier)
{
	search->own = *leaders;
	scene_repaint(&search->own, search->pursuit->task, &search->atlas);
	return scene_compare(leaders, &search->own, earlier);
}

static struct finding seek_first_visit(struct seeking *search)
{
	struct trap *trap = &search->pursuit->trap;
	struct finding finding = { .kind = FINDING_MISSED };

	for (;;) {
		trap->left = trap->term_count ? TRAP_NEVER : 1;
		if (!spring(search))
			return finding;
		if (search->landmark->repeats) {
			if (has_come_round(search))
				return (struct finding){ .kind = FINDING_FOUND };
			continue;
		}
		finding = compare(search, &search->landmark->first, &finding);
		/* With only one try, it must not run free and overshoot. */
		if (!finding.objection_count || !search->more(search->pursuit))
			return finding;
	}
}

static struct finding count_visits(struct seeking *search)
{
	const struct landmark *landmark = search->landmark;
	struct tracee *tracee = &search->pursuit->task->tracee;
	struct finding finding = { .kind = FINDING_ASTRAY };
	u32 value;

	search->deadline =
		pursuit_clock(search->pursuit) + HOST_SLOWNESS_MAX * landmark->visits_time;
	search->pursuit->trap.left = landmark->visits;
	search->pursuit->trap.term_count = 0;
	if (!spring(search))
		return finding;
	cpu_state_get(tracee, &search->cpu);
	for (u64 i = 0; i < landmark->term_count; i++)
		if (!term_read(tracee, &search->cpu, &landmark->terms[i], &value) ||
		    (value != landmark->final_values[i] && landmark->final_values[i] != UNSEEN))
			return finding;
	finding = compare(search, &landmark->final, &finding);
	finding.kind = finding.objection_count ? FINDING_ASTRAY : FINDING_FOUND;
	return finding;
}

static struct finding seek_in_pass(struct seeking *search, bool may_stay)
{
	struct pursuit *pursuit = search->pursuit;
	const struct landmark *landmark = search->landmark;
	s64 distance = landmark_approach(pursuit, landmark, 0);

	/* Unless the leader has gone on already: the count may be an inner loop's. */
	if (distance < 0 && may_stay && !search->more(pursuit))
		return (struct finding){ .ahead = (u32)-distance, .kind = FINDING_AHEAD };
	search->deadline = pursuit_clock(pursuit) + landmark->seek_time;
	if (distance > 0)
		search->deadline +=
			smaller((u64)distance, DISTANCE_MAX) * landmark->visits_time * 2;
	return seek_first_visit(search);
}

static struct finding seek(struct seeking *search, bool may_stay)
{
	if (!set_trap(search))
		return (struct finding){ .kind = FINDING_MISSED };
	struct finding finding = seek_in_pass(search, may_stay);

	for (unsigned depth = 0; depth < NESTING_MAX && finding.objection_count &&
				 landmark_find_pass(search->pursuit, search->landmark,
						    &search->atlas, &search->own, &finding);
	     depth++)
		finding = seek_in_pass(search, true);
	return finding.kind == FINDING_FOUND && search->landmark->visits ? count_visits(search)
									 : finding;
}

struct finding landmark_seek(struct pursuit *pursuit, const struct landmark *landmark,
			     bool may_stay, u64 (*more)(struct pursuit *pursuit))
{
	AUTO_FREE struct seeking *search = must(malloc(sizeof(*search)));

	*search = (struct seeking){ pursuit, landmark, more,
				    .deadline = pursuit_clock(pursuit) + landmark->seek_time };
	atlas_read(&search->atlas, pursuit->task);
	struct finding finding = seek(search, may_stay);

	atlas_free(&search->atlas);
	snapshot_free(&search->snapshot);
	return finding;
}

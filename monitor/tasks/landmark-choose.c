/*
 * The leader chooses a landmark. It sets a trap where the task is, and looks at two visits. Some
 * value differs between them, and becomes a term: the trap now springs only if that value comes
 * back. If it does, another value differs, and so on. This ends when the trap stays quiet, or when
 * nothing at all differs.
 */
#include <stdlib.h>

#include "monitor/tasks/choosing.h"

#define ROUNDS_MAX 64
#define NEIGHBOURS 6

static void search_free(struct choosing *search)
{
	atlas_free(&search->atlas);
	snapshot_free(&search->snapshot);
}

static bool read_terms(struct choosing *search)
{
	struct trap *trap = search->trap;

	cpu_state_get(&search->task->tracee, &search->then);
	for (struct term *term = trap->terms; term < trap->terms + trap->term_count; term++)
		if (!term_read(&search->task->tracee, &search->then, term, &term->value))
			return false;
	return true;
}

/* What was a number at one visit may be an address at another, and no record may hold that. */
static bool shows_address(const struct choosing *search, const struct term *term)
{
	const struct cpu_state *cpu = &search->then;
	u64 word = term->kind == TERM_VECTOR ? 0 : cpu->general[term->base];
	u64 place = word + (u64)term->offset;
	unsigned half = term->kind == TERM_HIGH;

	if (term->mask == PAGE_OFFSET)
		return false;
	if (term->kind == TERM_DISTANCE)
		return !range_holds(atlas_module(&search->atlas, word),
				    cpu->general[term->offset] - 1);
	if (term->kind == TERM_VECTOR) {
		memcpy(&word, &cpu->vector[term->base & ~1], sizeof(word));
		half = term->base % 2;
	} else if (term->kind == TERM_MEMORY) {
		task_read(search->task, &word, place & ~7UL, sizeof(word));
		half = place % sizeof(word) != 0;
	}
	return atlas_shows_address(&search->atlas, word, half);
}

static bool any_shows_address(const struct choosing *search)
{
	for (u32 i = 0; i < search->trap->term_count; i++)
		if (shows_address(search, &search->trap->terms[i]))
			return true;
	return false;
}

/* Makes the visit at which the task stands the landmark's first. */
static bool note_first_visit(struct choosing *search)
{
	struct landmark *landmark = &search->scout->landmark;
	struct trap *trap = search->trap;
	const struct mapping *code = atlas_find(&search->atlas, trap->address);

	if (!code || !read_terms(search))
		return false;
	landmark->in_file = *code->name == '/';
	landmark->offset =
		trap->address - code->range.start + (landmark->in_file ? code->offset : 0);
	landmark->shape = code_shape(&search->task->tracee, trap->address);
	landmark->visits = 0;
	landmark->visits_time = search->quiet;
	landmark->term_count = trap->term_count;
	memcpy(landmark->terms, trap->terms, sizeof(trap->terms));
	memset(landmark->final_values, 0, sizeof(landmark->final_values));
	if (!landmark->repeats)
		scene_take(&landmark->first, search->task, &search->atlas, search->scout->moving);
	return true;
}

/* The trap has been quiet. The task is past the visit that this was about, but can say how far. */
static bool note_final_visit(struct choosing *search)
{
	struct landmark *landmark = &search->scout->landmark;
	struct trap *trap = search->trap;

	landmark->visits = TRAP_NEVER - trap->left + 1;
	if (!choosing_next_visit(search) || !read_terms(search))
		return false;
	for (u32 i = 0; i < trap->term_count; i++)
		landmark->final_values[i] =
			shows_address(search, &trap->terms[i]) ? UNSEEN : trap->terms[i].value;
	scene_take(&landmark->final, search->task, &search->atlas, search->scout->moving);
	return true;
}

static s32 pace_of(u32 visits[3][TERMS_MAX], u32 term)
{
	u32 step = visits[2][term] - visits[1][term];

	return step == visits[1][term] - visits[0][term] ? (s32)step : 0;
}

/*
 * A count that has begun anew will soon come round, though it has not yet. A follower that is just
 * past the first visit would take the next pass for this one, unless the scene tells them apart.
 */
static bool hides_outer_loop(const struct choosing *search)
{
	const struct landmark *landmark = &search->scout->landmark;
	u64 last = landmark->term_count - 1;
	s64 change = (s32)(landmark->final_values[last] - landmark->terms[last].value);

	return change * search->pace < 0 &&
	       (u64)llabs(search->pace) * landmark->visits < INT32_MAX &&
	       !scene_shows_count(&landmark->first, &landmark->final);
}

/*
 * A follower takes the first visit at which the terms hold, and the leader can check only those
 * that come later. So it moves to a visit that is like none of the few before it.
 */
static bool leave_likes_behind(struct choosing *search)
{
	u64 end = pursuit_clock(search->pursuit) + search->quiet;
	u32 seen[2 * NEIGHBOURS][TERMS_MAX] = { 0 };

	search->pace = 0;
	for (unsigned visit = 0; visit < COUNT_OF(seen) && read_terms(search); visit++) {
		bool is_new =
			visit >= NEIGHBOURS || (visit && pursuit_clock(search->pursuit) > end);

		for (u32 i = 0; i < search->trap->term_count; i++)
			seen[visit][i] = search->trap->terms[i].value;
		for (unsigned before = 0; before < visit; before++)
			is_new &= memcmp(seen[before], seen[visit], sizeof(*seen)) != 0;
		if (visit > 1)
			search->pace = pace_of(&seen[visit - 2], search->trap->term_count - 1);
		if (is_new)
			break;
		if (!choosing_next_visit(search))
			return false;
	}
	return true;
}

/*
 * Runs until the terms hold again. That does not count at once, as in a function called twice.
 * Hopeful terms must stay away for as long as a follower has to go, or it may meet them too early.
 */
static enum chase await_recurrence(struct choosing *search, bool is_hopeful)
{
	u64 start = pursuit_clock(search->pursuit);
	s64 way = (s64)start - search->scout->rear;
	u64 *time = &search->scout->landmark.visits_time;
	struct trap *trap = search->trap;
	enum chase chase;

	search->scout->is_ahead = start >= search->scout->lead_at;
	if (is_hopeful && search->scout->is_ahead && !search->scout->trusts_scene && way > 0)
		*time = smaller(larger(*time, (u64)way), VISITS_TIME_MAX);
	trap->left = trap->term_count ? TRAP_NEVER : 1;
	do
		chase = pursuit_run(search->pursuit, *time);
	while (chase == CHASE_SPRUNG && is_hopeful && TRAP_NEVER - trap->left < NEIGHBOURS);
	/* Telling such visits apart takes more of them, and they will not come sooner. */
	if (chase == CHASE_SPRUNG)
		search->quiet = smaller(
			larger(search->least_quiet, 2 * (pursuit_clock(search->pursuit) - start)),
			VISITS_TIME_MAX);
	return chase;
}

static void note_moving(struct choosing *search)
{
	cpu_state_get(&search->task->tracee, &search->now);
	for (unsigned i = 0; i < CPU_PC; i++)
		search->scout->moving |= (u32)(search->then.general[i] != search->now.general[i])
					 << i;
}

/* The terms have come round. If that took long, it is quicker to leave the passes to the scene. */
static bool turn_to_scene(struct choosing *search)
{
	struct scout *scout = search->scout;

	if (scout->trusts_scene || search->quiet <= 2 * search->least_quiet)
		return false;
	scene_take(&scout->landmark.final, search->task, &search->atlas, scout->moving);
	scout->trusts_scene = scene_shows_count(&scout->landmark.first, &scout->landmark.final);
	if (scout->trusts_scene)
		search->quiet = search->least_quiet;
	return scout->trusts_scene;
}

/* After a round that has given no landmark. False if the search cannot go on. */
static bool prepare_next(struct choosing *search, enum chase chase, bool was_hopeful)
{
	if (chase != CHASE_SPRUNG) {
		snapshot_free(&search->snapshot);
		return chase == CHASE_TIME_UP && choosing_next_visit(search);
	}
	note_moving(search);
	return (was_hopeful && turn_to_scene(search)) || choosing_tell_apart(search);
}

/* A landmark that will not be proposed needs none. */
static bool needs_longer_check(const struct choosing *search)
{
	return search->scout->is_ahead && search->quiet != VISITS_TIME_MAX &&
	       hides_outer_loop(search);
}

static bool refine(struct choosing *search)
{
	for (unsigned round = 0; round < ROUNDS_MAX; round++) {
		/* Otherwise the terms are known to hold at more than one visit. */
		bool is_hopeful = search->trap->term_count && !search->snapshot.bytes;

		if ((is_hopeful && !leave_likes_behind(search)) || !note_first_visit(search))
			return false;
		bool is_fit = !any_shows_address(search);

		if (search->scout->landmark.repeats)
			return is_fit;
		enum chase chase = is_fit ? await_recurrence(search, is_hopeful) : CHASE_TIME_UP;

		if (chase != CHASE_TIME_UP || !is_hopeful || !is_fit) {
			if (!prepare_next(search, chase, is_hopeful))
				return false;
			continue;
		}
		if (!note_final_visit(search))
			return false;
		if (!needs_longer_check(search))
			return true;
		search->quiet = VISITS_TIME_MAX;
	}
	return false;
}

bool landmark_choose(struct scout *scout, u64 quiet)
{
	struct pursuit *pursuit = &scout->pursuit;
	__attribute__((cleanup(search_free))) struct choosing search = {
		scout, pursuit, &pursuit->trap, pursuit->task, .quiet = quiet, .least_quiet = quiet
	};

	scout->landmark.repeats = false;
	atlas_read(&search.atlas, search.task);
	scout->has_place = (scout->has_place || choosing_place_trap(&search, !scout->is_cramped)) &&
			   refine(&search);
	scout->is_cramped = !scout->has_place && !scout->is_cramped;
	return scout->has_place;
}

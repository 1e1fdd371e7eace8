/*
 * A follower has met a landmark's terms, but some words of the scene differ. They may differ for
 * good, or be the count of an outer loop in which the follower is whole passes off. Only running
 * on tells which: the variants cannot be further apart than they have run, so a count moves soon.
 */
#include "monitor/tasks/landmark.h"

#define SLICE (2 * MILLISECOND)

/* Passes that are shorter than this the leader sees for itself, and makes a term of. */
#define PASS_MIN (3 * SLICE)

struct chasing {
	struct pursuit *pursuit;
	const struct atlas *atlas;
	struct scene *own;
	u64 end;
};

/* Gives the first of those words to change, or NULL if time is up. */
static const u16 *await_change(const struct chasing *chasing, const u16 *words, size_t count)
{
	struct pursuit *pursuit = chasing->pursuit;
	u32 before[OBJECTIONS_MAX];

	for (size_t i = 0; i < count; i++)
		before[i] = chasing->own->words[words[i]];
	for (u64 now; (now = pursuit_clock(pursuit)) < chasing->end &&
		      pursuit_hop(pursuit, SLICE, chasing->end - now);) {
		scene_repaint(chasing->own, pursuit->task, chasing->atlas);
		for (size_t i = 0; i < count; i++)
			if (chasing->own->words[words[i]] != before[i])
				return &words[i];
	}
	return NULL;
}

bool landmark_find_pass(struct pursuit *pursuit, const struct landmark *landmark,
			const struct atlas *atlas, struct scene *own, struct finding *finding)
{
	u64 start = pursuit_clock(pursuit), pass = 0, ahead = 0;
	struct chasing chasing = { pursuit, atlas, own, start + landmark->patience };
	const u16 *word = await_change(&chasing, finding->objections, finding->objection_count);

	chasing.end += landmark->patience;
	while (word && !ahead) {
		u32 distance = scene_distance(&landmark->first, own, *word);
		u64 since = pursuit_clock(pursuit);

		if (!distance)
			return true;
		word = await_change(&chasing, word, 1);
		pass = larger(pass, pursuit_clock(pursuit) - since);
		if (word && scene_distance(&landmark->first, own, *word) > distance)
			ahead = smaller(distance, NEAR_MAX) + 1;
	}
	/* The leader leaves out what is objected to, and must not do that to a slow count. */
	if (pass >= PASS_MIN)
		finding->objection_count = 0;
	finding->kind = FINDING_PASSED;
	finding->lead = (u32)smaller(
		larger(pursuit_clock(pursuit) - start, pass < PASS_MIN ? 0 : pass * ahead),
		UINT32_MAX);
	return false;
}

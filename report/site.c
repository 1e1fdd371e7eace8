/*
 * Of a call that the leader has moved on from, only the address of its instruction is known. A
 * library may make many kinds of call from one inner helper, as glibc 2.41 does for all at which a
 * thread can be cancelled, and then that address says nothing. But if the follower is stopped in
 * the same call at the same instruction, its backtrace shows which function uses the helper for it.
 */
#include "report/site.h"

#include <string.h>

/* A stopped task is at the instruction that makes its call, or just after it. */
#define CALL_LENGTH_MAX 4

static bool same_text(const char *a, const char *b)
{
	return a && b && !strcmp(a, b);
}

static bool same_instruction(const Dmvx__Frame *a, const Dmvx__Frame *b)
{
	return same_text(a->build_id, b->build_id) &&
	       larger(a->offset, b->offset) - smaller(a->offset, b->offset) <= CALL_LENGTH_MAX;
}

const Dmvx__Frame *site_of(const struct evidence *evidence, enum role role)
{
	const struct testimony *own = &evidence->of[role];
	const struct testimony *other =
		&evidence->of[role == ROLE_LEADER ? ROLE_FOLLOWER : ROLE_LEADER];
	const Dmvx__Frame *site = own->side->site;
	Dmvx__Frame *const *frames = other->side->backtrace;
	size_t depth = other->side->n_backtrace;

	/* A function of the program's own is worth naming, whether or not it is exported. */
	if (!site || same_text(site->module, own->side->executable) || site->exported)
		return site;
	if (own->row != other->row || !depth || !same_instruction(site, frames[0]))
		return site;
	for (size_t i = 1; i < depth && same_text(frames[i]->build_id, site->build_id); i++)
		if (frames[i]->exported)
			return frames[i];
	return site;
}

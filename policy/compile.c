/* From a policy's settings to a route for each row. */
#include "policy/policy.h"

/* A row's socket level lies as far above its own as socket-ro lies above nonsocket-ro. */
#define SOCKET_STEP (LEVEL_SOCKET_RO - LEVEL_NONSOCKET_RO)

static enum route route_of(const struct row *row, enum level level, bool deny, bool lockstep)
{
	if (deny)
		return ROUTE_DENIED;
	if (row->executor == BY_NOBODY)
		return ROUTE_REFUSED;
	if (row->executor == BY_EACH)
		return ROUTE_PRIVATE;
	if (lockstep || row->level > level || row->level == LEVEL_LOCKSTEP)
		return ROUTE_LOCKSTEP;
	if ((row->flags & ROW_ANY_FD) && row->level + SOCKET_STEP > (int)level)
		return ROUTE_FAST_NONSOCKET;
	return ROUTE_FAST;
}

/* The options by which engine/held.c finds that a write is certain to succeed. */
static bool can_ask_about_sockets(const struct plan *plan)
{
	static const u16 options[] = { ROW_getsockopt_SO_PROTOCOL, ROW_getsockopt_SO_COOKIE,
				       ROW_getsockopt_SO_MEMINFO, ROW_getsockopt_TCP_INFO,
				       ROW_getsockopt_TCP_NOTSENT_LOWAT };

	for (size_t i = 0; i < COUNT_OF(options); i++)
		if (plan->route[options[i]] != ROUTE_FAST)
			return false;
	return true;
}

void policy_compile(const struct policy *policy, struct plan *plan)
{
	unsigned call = 0;

	for (unsigned i = 0; i < ROW_COUNT; i++) {
		if (!(rows[i].flags & ROW_COMMAND))
			call = i == ROW_openat2 ? ROW_openat : i; /* Or it would be a way round. */

		bool real = !(rows[i].flags & ROW_PSEUDO);
		bool deny = real && (policy->deny[i] || policy->deny[call]);
		bool lockstep = real && (policy->lockstep[i] || policy->lockstep[call]);

		plan->route[i] = (u8)route_of(&rows[i], policy->level, deny, lockstep);
	}
	plan->back_ends = policy->back_ends;
	if (!policy->back_ends.count && plan->route[ROW_connect] == ROUTE_FAST)
		plan->route[ROW_connect] = ROUTE_LOCKSTEP;
	/* See ipmon/open.c for the other two. */
	plan->opens_anywhere =
		policy->level >= LEVEL_PROCESS && plan->route[ROW_openat] == ROUTE_FAST &&
		plan->route[ROW_fstat] == ROUTE_FAST && plan->route[ROW_close] == ROUTE_FAST;
	plan->relaxed = policy->relaxed;
	plan->has_unchecked = policy->unchecked.paths[0] != '\0' || policy->unchecked_logs ||
			      policy->own_files == OWN_UNCHECKED;
	plan->has_mirror = policy->mirror.paths[0] != '\0' || policy->own_files == OWN_MIRROR;
	plan->held = policy->held_output;
	plan->can_queue = plan->held && !policy->relaxed && can_ask_about_sockets(plan);
	plan->guards_children = policy->on_divergence == ON_DIVERGENCE_RECOVER;
	plan->any_builds = policy->any_builds;
	plan->predicts = policy->predict;
	plan->on_mispredict = (u8)policy->on_mispredict;
	plan->timeout_ms = policy->timeout_ms;
	plan->local = policy->local;
}

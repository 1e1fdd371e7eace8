/* "dmvx policy explain": the compiled plan, in words. */
#include <errno.h>
#include <stdio.h>
#include <string.h>

#include "cli/policy/policy.h"
#include "proto/print.h"

#define COLUMNS "%-*s  %-6s  %-10s  %-27s  %s\n"

struct treatment {
	const char *runner, *carrier;
	char compared[48];
	char reason[160];
};

#define SAY(field, ...) snprintf(field, sizeof(field), __VA_ARGS__)

static bool writes_data(const struct row *row)
{
	for (size_t i = 0; i < CALL_ARGS; i++)
		if (row->args[i].kind >= ARG_DATA_IN && row->args[i].kind <= ARG_MMSG_IN)
			return true;
	return false;
}

static void treat_failing(struct treatment *out, int error, const char *reason)
{
	out->runner = "nobody";
	SAY(out->compared, "fails with %s", strerrorname_np(error));
	SAY(out->reason, "%s", reason);
}

static void treat_lockstep(struct treatment *out, const struct policy *policy, unsigned index)
{
	const struct row *row = &rows[index];

	SAY(out->compared, "before");
	if (row->hook == HOOK_MMAP || row->hook == HOOK_MPROTECT)
		SAY(out->reason, "always; private for anonymous memory that is not executable");
	else if (row->level == LEVEL_LOCKSTEP)
		SAY(out->reason, "always");
	else if (policy->lockstep[index])
		SAY(out->reason, "calls.lockstep");
	else if (row->level > policy->level)
		SAY(out->reason, "monitor.level = %s is below %s", level_name(policy->level),
		    level_name(row->level));
	else if (row->hook == HOOK_CONNECT)
		SAY(out->reason, "network.peers is empty");
	else
		SAY(out->reason, "files.local is empty");
}

/* For the calls that take the fast route only with some arguments. */
static const struct condition {
	const char *holds, *reason;
} local_open = { "local", "; files.local, for read-only opens" }, any_open = { "read-only", "" },
  silent_socket = { "a stream", "" }, listed_peer = { "listed", "; network.peers" },
  frequent_move = { "frequent", "" };

static const struct condition *condition_of(const struct plan *plan, const struct row *row)
{
	if (row->hook == HOOK_OPEN)
		return plan->opens_anywhere ? &any_open : &local_open;
	if (row->hook == HOOK_SOCKET || row == &rows[ROW_socketpair])
		return &silent_socket;
	if (row->hook == HOOK_CHDIR)
		return &frequent_move;
	return row->hook == HOOK_CONNECT ? &listed_peer : NULL;
}

static void treat_fast(struct treatment *out, const struct policy *policy, const struct plan *plan,
		       unsigned index)
{
	const char *when = policy->relaxed ? "never" : "after";
	const char *checking = policy->relaxed ? "; monitor.checking = relaxed" : "";
	const struct row *row = &rows[index];
	const struct condition *condition = condition_of(plan, row);

	if (row->hook < HOOK_FIRST_MONITOR)
		out->carrier = "in-process";
	if (plan_holds(plan, index)) {
		bool queues =
			row->hook == HOOK_WRITE || index == ROW_sendto || index == ROW_sendmsg;

		out->carrier = queues ? "in-process" : "monitor";
		SAY(out->compared, "before");
		SAY(out->reason, "monitor.output = held%s", queues ? "; in process if queued" : "");
		return;
	}
	if (condition)
		SAY(out->compared, "%s if %s, else before", when, condition->holds);
	else
		SAY(out->compared, "%s%s", when,
		    plan->route[index] == ROUTE_FAST_NONSOCKET ? "; before on a socket" : "");
	SAY(out->reason, "monitor.level = %s%s%s", level_name(policy->level), checking,
	    condition ? condition->reason : "");
}

static struct treatment treat(const struct policy *policy, const struct plan *plan, unsigned index)
{
	const struct row *row = &rows[index];
	enum route route = plan->route[index];
	struct treatment out = { .runner = row->executor == BY_LEADER ? "leader" : "all",
				 .carrier = "monitor" };

	if (route == ROUTE_DENIED) {
		treat_failing(&out, EPERM, "calls.deny");
	} else if (route == ROUTE_REFUSED) {
		treat_failing(&out, row->error,
			      row->selector ? "always, for a command without a line" : "always");
	} else if (route == ROUTE_PRIVATE) {
		out = (struct treatment){ "each", "-", "never", "always: it is private" };
	} else if (route == ROUTE_LOCKSTEP ||
		   (condition_of(plan, row) == &local_open && !policy->local.paths[0])) {
		treat_lockstep(&out, policy, index);
	} else {
		treat_fast(&out, policy, plan, index);
	}
	return out;
}

void policy_explain(const struct policy *policy, struct row_span span)
{
	static struct plan plan;
	size_t width = strlen("CALL");

	policy_compile(policy, &plan);
	for (unsigned row = span.first; row < span.end; row++)
		width = larger(width, strlen(rows[row].name));
	printf(COLUMNS, (int)width, "CALL", "RUN BY", "CARRIED BY", "COMPARED", "DECIDED BY");
	for (unsigned row = span.first; row < span.end; row++) {
		struct treatment it = treat(policy, &plan, row);
		size_t used = strlen(it.reason);

		if (plan.has_unchecked && writes_data(&rows[row]) &&
		    plan.route[row] < ROUTE_PRIVATE)
			snprintf(it.reason + used, sizeof(it.reason) - used,
				 "; files.unchecked, for the bytes written there");
		printf(COLUMNS, (int)width, rows[row].name, it.runner, it.carrier, it.compared,
		       it.reason);
	}
}

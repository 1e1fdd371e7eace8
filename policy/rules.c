#include "policy/rules.h"

#include <linux/futex.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/socket.h>

#include "proto/abi.h"
#include "proto/limited.h"
#include "proto/zones.h"

_Static_assert(WINDOW_PLAN % (OPEN_HOW_COUNT * OPEN_HOW_STRIDE) == 0, "a mask finds the open_hows");

/* A call number, and the comparisons that must all hold for it to be allowed. */
struct rule {
	int number;
	unsigned count;
	struct scmp_arg_cmp tests[CALL_ARGS];
};

typedef bool row_test(const struct plan *plan, unsigned row);

static struct rule with_bits(struct rule rule, int argument, u64 mask, u64 bits)
{
	rule.tests[rule.count++] = SCMP_CMP64((unsigned)argument, SCMP_CMP_MASKED_EQ, mask, bits);
	return rule;
}

static struct rule any(int number)
{
	return (struct rule){ .number = number };
}

static void add(struct rules *rules, struct rule rule, u32 action)
{
	if (!rules->status)
		rules->status = seccomp_rule_add_array(rules->context, action, rule.number,
						       rule.count, rule.tests);
}

static void allow(struct rules *rules, struct rule rule)
{
	add(rules, rule, SCMP_ACT_ALLOW);
}

static void allow_send(struct rules *rules, struct rule rule, const struct row *row)
{
	int flags = CALL_ARGS - 1;

	while (flags > 0 && row->args[flags].kind != ARG_FLAGS)
		flags--;
	allow(rules, with_bits(rule, flags, MSG_FASTOPEN, 0));
}

static void allow_silent_sockets(struct rules *rules, struct rule rule)
{
	for (size_t i = 0; i < COUNT_OF(silent_sockets); i++) {
		const struct socket_kind *kind = &silent_sockets[i];
		struct rule of_family = with_bits(rule, 0, UINT32_MAX, kind->family);
		struct rule of_type = with_bits(of_family, 1, SOCKET_TYPE_BITS, kind->type);

		allow(rules, with_bits(of_type, 2, UINT32_MAX, kind->protocol));
	}
}

/* The length counts too: a shorter one would cut a path short, and so name another socket. */
static void allow_back_ends(struct rules *rules, struct rule rule)
{
	for (u32 i = 0; i < rules->plan->back_ends.count; i++) {
		const struct back_end *end = &rules->plan->back_ends.each[i];
		u64 sealed = plan_address(rules->plan, rules->window, end->address);

		allow(rules,
		      with_bits(with_bits(rule, 1, UINT64_MAX, sealed), 2, UINT32_MAX, end->size));
	}
}

static void allow_row(struct rules *rules, struct rule rule, const struct row *row)
{
	if (row->hook == HOOK_SEND)
		allow_send(rules, rule, row);
	else if (row->hook == HOOK_SOCKET)
		allow_silent_sockets(rules, rule);
	else if (row->hook == HOOK_CONNECT)
		allow_back_ends(rules, rule);
	else
		add(rules, rule, row->flags & ROW_RANGE ? ALLOW_OUTSIDE_WINDOW : SCMP_ACT_ALLOW);
}

/* The flags of openat and of its older forms lie in a register, where the filter can test them. */
static void allow_reading_opens(struct rules *rules)
{
	static const u64 registers[CALL_ARGS];

	for (int number = 0; number < ABI_NUMBER_LIMIT; number++) {
		struct decoded call;

		abi_decode(&call, number, registers);
		if (call.row == ROW_openat && call.from[2] >= 0)
			allow(rules, with_bits(any(number), call.from[2], OPEN_CHANGING_FLAGS, 0));
	}
}

/* Matches "span" commands from "first" on, as table_decode() reads them. */
static struct rule with_commands(struct rule rule, enum selector selector, u64 first, u32 span)
{
	u32 mask = ~(span - 1);

	if (selector == SELECT_FUTEX)
		return with_bits(rule, 1, mask & (u32)FUTEX_CMD_MASK, first);
	if (selector == SELECT_OPTION)
		return with_bits(with_bits(rule, 1, UINT32_MAX, first >> 32), 2, mask, (u32)first);
	return with_bits(rule, (int)selector - SELECT_ARG0, mask, first);
}

static int compare_commands(const void *a, const void *b)
{
	u64 left = rows[*(const u16 *)a].command, right = rows[*(const u16 *)b].command;

	return (left > right) - (left < right);
}

/* How many of the sorted commands, from the first on, one mask can match exactly. */
static u32 span_of(const u16 *sorted, size_t count)
{
	u64 first = rows[sorted[0]].command;
	u32 span = 1;

	for (u32 wider = 2; wider <= count && first % wider == 0; wider *= 2) {
		if (rows[sorted[wider - 1]].command != first + wider - 1)
			break;
		span = wider;
	}
	return span;
}

/* Runs of commands share a rule, which keeps the filter short and quick to build. */
static void allow_commands(struct rules *rules, int number, u16 parent, row_test *wanted)
{
	u16 sorted[ROW_COUNT];
	size_t count = 0;

	for (u16 row = parent + 1; row < ROW_COUNT && (rows[row].flags & ROW_COMMAND); row++)
		if (wanted(rules->plan, row))
			sorted[count++] = row;
	qsort(sorted, count, sizeof(*sorted), compare_commands);
	for (size_t i = 0; i < count;) {
		const struct row *row = &rows[sorted[i]];
		u32 span = span_of(sorted + i, count - i);
		struct rule rule =
			with_commands(any(number), rows[parent].selector, row->command, span);

		allow_row(rules, rule, row);
		i += span;
	}
}

/* Allows the wanted rows under every number that decodes to one. */
static void allow_rows(struct rules *rules, row_test *wanted)
{
	static const u64 registers[CALL_ARGS];

	for (int number = 0; number < ABI_NUMBER_LIMIT; number++) {
		struct decoded call;

		abi_decode(&call, number, registers);
		if (rows[call.row].selector != SELECT_NONE)
			allow_commands(rules, number, call.row, wanted);
		else if (wanted(rules->plan, call.row))
			allow_row(rules, any(number), &rows[call.row]);
	}
}

static bool is_private(const struct plan *plan, unsigned row)
{
	return plan->route[row] == ROUTE_PRIVATE && rows[row].hook == HOOK_NONE;
}

void rules_anywhere(struct rules *rules)
{
	const u32 placing = MAP_TYPE | MAP_ANONYMOUS | MAP_FIXED | MAP_FIXED_NOREPLACE | MAP_LOW;
	/* Not what has no access at all: that is how the loader finds room for some libraries. */
	struct rule map = with_bits(any(SCMP_SYS(mmap)), 2, PROT_READ | PROT_EXEC, PROT_READ);
	struct rule protect = with_bits(any(SCMP_SYS(mprotect)), 2, PROT_EXEC, 0);

	allow_rows(rules, is_private);
	if (rules->plan->route[ROW_mmap] != ROUTE_DENIED)
		allow(rules, with_bits(map, 3, placing, MAP_PRIVATE | MAP_ANONYMOUS));
	if (rules->plan->route[ROW_mprotect] != ROUTE_DENIED)
		allow_row(rules, protect, &rows[ROW_mprotect]);
}

static bool has_local_trees(const struct plan *plan)
{
	return plan->local.paths[0] != '\0';
}

/* Opens have rules of their own. */
static bool passes_gate(const struct plan *plan, unsigned row)
{
	bool carried = plan_is_in_process(plan, row) && rows[row].hook != HOOK_OPEN;

	/* By this option, a receive with MSG_TRUNC finds out whether its socket is a TCP one. */
	if (row == ROW_getsockopt_TCP_NODELAY)
		carried |= plan_is_in_process(plan, ROW_recvfrom) ||
			   plan_is_in_process(plan, ROW_recvmsg) ||
			   plan_is_in_process(plan, ROW_recvmmsg);
	if (!plan->follower)
		return carried && !plan_holds(plan, row);
	/* All that a follower really has open are its own copies of files. */
	if (row == ROW_close)
		return true;
	if (row == ROW_pread64 || row == ROW_pwrite64)
		return plan->has_mirror || (row == ROW_pread64 && has_local_trees(plan));
	return carried && rows[row].executor == BY_ALL;
}

void rules_gate(struct rules *rules)
{
	const struct plan *plan = rules->plan;
	const u64 index_bits = (OPEN_HOW_COUNT - 1) * OPEN_HOW_STRIDE;

	rules_anywhere(rules);
	allow_rows(rules, passes_gate);
	if (!plan->follower)
		allow(rules, any(SCMP_SYS(restart_syscall)));
	if (plan->opens_anywhere && !plan->follower)
		allow_reading_opens(rules);
	/* The flags of a local open lie in memory that the program cannot write. */
	if (plan->route[ROW_openat] == ROUTE_FAST && has_local_trees(plan))
		allow(rules, with_bits(any(SCMP_SYS(openat2)), 2, ~index_bits,
				       rules->window + WINDOW_PLAN));
}

void rules_wait(struct rules *rules)
{
	struct rule futex =
		with_bits(any(SCMP_SYS(futex)), 0, ~(u64)(WINDOW_SIZE - 1), rules->window);

	allow(rules, with_bits(futex, 1, UINT32_MAX, FUTEX_WAIT));
	allow(rules, with_bits(futex, 1, UINT32_MAX, FUTEX_WAKE));
}

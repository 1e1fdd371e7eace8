#include "policy/tokens.h"

#include <sys/syscall.h>

#include "proto/abi.h"

_Static_assert(ABI_NUMBER_LIMIT <= DMVX_CALLS, "the module has room for every number");

/* The calls that the engine makes beside the program's own, or in its place. */
enum aid {
	AID_OPEN = 1 << 0,
	AID_CLOSE = 1 << 1,
	AID_READ = 1 << 2,
	AID_WRITE = 1 << 3,
	AID_SET_OPTION = 1 << 4,
	AID_MEASURE = 1 << 5,
	AID_INSPECT = 1 << 6,
};

static const u32 aid_numbers[] = { SYS_openat2,	   SYS_close,	   SYS_pread64, SYS_pwrite64,
				   SYS_setsockopt, SYS_getsockopt, SYS_fstat };

_Static_assert(COUNT_OF(aid_numbers) <= DMVX_AIDS, "the module has room for every aid");

static u16 leaders_aids(const struct plan *plan, unsigned row)
{
	u8 hook = rows[row].hook;
	u16 aids = hook == HOOK_OPEN ? AID_OPEN : 0;

	if (hook == HOOK_OPEN && plan->opens_anywhere)
		aids |= AID_INSPECT | AID_CLOSE;
	if (hook == HOOK_SET_OPTION && plan->predicts && plan->on_mispredict == MISPREDICT_RETRY)
		aids |= AID_SET_OPTION;
	if (row == ROW_recvfrom || row == ROW_recvmsg || row == ROW_recvmmsg)
		aids |= AID_MEASURE;
	if (plan->can_queue && (hook == HOOK_WRITE || hook == HOOK_SEND || row == ROW_shutdown))
		aids |= AID_MEASURE;
	return aids;
}

/* All for its own copies of files. */
static u16 followers_aids(unsigned row)
{
	switch (rows[row].hook) {
	case HOOK_OPEN:
		return AID_OPEN;
	case HOOK_CLOSE:
		return AID_CLOSE;
	case HOOK_READ:
	case HOOK_PREAD:
		return AID_READ;
	case HOOK_WRITE:
	case HOOK_PWRITE:
		return AID_WRITE;
	default:
		return 0;
	}
}

static void add_row(const struct plan *plan, unsigned row, struct dmvx_call *call)
{
	if (!plan_is_in_process(plan, row))
		return;
	call->redirected = true;
	call->aids |= plan->follower ? followers_aids(row) : leaders_aids(plan, row);
}

/* The module goes by numbers alone. ipmon hands over the commands that are not its to carry. */
void tokens_compile(const struct plan *plan, struct dmvx_policy *policy)
{
	static const u64 registers[CALL_ARGS];

	*policy = (struct dmvx_policy){ 0 };
	for (size_t i = 0; i < COUNT_OF(aid_numbers); i++)
		policy->aids[i] = aid_numbers[i];
	for (int number = 0; number < ABI_NUMBER_LIMIT; number++) {
		struct decoded call;

		abi_decode(&call, number, registers);
		unsigned row = call.row;

		add_row(plan, row, &policy->calls[number]);
		while (rows[call.row].selector && ++row < ROW_COUNT &&
		       rows[row].flags & ROW_COMMAND)
			add_row(plan, row, &policy->calls[number]);
	}
}

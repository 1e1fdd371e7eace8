/* The engine's needs, met from inside the variant. */
#include <linux/futex.h>
#include <sys/syscall.h>

#include "ipmon/ipmon.h"

bool host_read(struct call *call, void *to, u64 from, size_t size)
{
	(void)call;
	return ipmon_copy(to, (const void *)from, size);
}

bool host_write(struct call *call, u64 to, const void *from, size_t size)
{
	(void)call;
	return ipmon_copy((void *)to, from, size);
}

u64 host_stage(struct call *call, const void *bytes, size_t size)
{
	return (u64)memcpy(call->seat->slot->stage, bytes, size);
}

u8 *host_scratch(struct call *call, size_t size)
{
	(void)call;
	(void)size;
	__builtin_trap(); /* ipmon carries nothing that is too long for the kept ring. */
}

s64 host_execute(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	return ipmon_gate(number, registers, &call->seat->slot->signal_deferred);
}

s64 host_own_call(struct call *call, s64 number, const u64 registers[CALL_ARGS])
{
	static const bool never;
	s64 result;

	(void)call;
	do
		result = ipmon_gate(number, registers, &never);
	while (result == NOT_EXECUTED || is_restart(result));
	return result;
}

bool host_wait(struct call *call, u32 *word, u32 seen)
{
	(void)call;
	ipmon_wait_gate(SYS_futex, (u64)word, FUTEX_WAIT, seen);
	return true;
}

void host_wake(u32 *word)
{
	ipmon_wait_gate(SYS_futex, (u64)word, FUTEX_WAKE, 1);
}

void host_nudge(struct call *call)
{
	(void)call;
	ipmon_wait_gate(NUMBER_NUDGE, 0, 0, 0);
}

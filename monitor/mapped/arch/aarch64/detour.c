/*
 * No memory is guarded here, so processes that share some take turns. A detour between the two
 * halves of an exclusive access would make it fail for ever.
 */
#include "monitor/mapped/member.h"

const bool detours_exist = false;

void detour_put_return(struct writer *out, u64 window)
{
	(void)out, (void)window;
}

bool detour_put(struct task *task, struct detour *detour, struct writer *out, u64 at)
{
	(void)task, (void)detour, (void)out, (void)at;
	return false;
}

void detour_restore_registers(const struct detour *detour, const struct touch *touch, u64 offset,
			      struct registers *registers)
{
	(void)detour, (void)touch, (void)offset, (void)registers;
}

bool detour_choose_patch(struct task *task, struct detour *detour, u64 target)
{
	(void)task, (void)detour, (void)target;
	return false;
}

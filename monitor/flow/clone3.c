#include "monitor/flow/clone3.h"

#include <linux/sched.h>
#include <signal.h>
#include <sys/syscall.h>

#include "monitor/flow/touches.h"

/* The arguments of clone, in the table's order. */
enum {
	CLONE_ARG_FLAGS,
	CLONE_ARG_STACK,
	CLONE_ARG_PARENT_TID,
	CLONE_ARG_CHILD_TID,
	CLONE_ARG_TLS,
};

/* clone has 32 bits for the flags and the signal together, and one pointer for two results. */
static bool fits_clone(const struct clone_args *wish)
{
	const u64 two_results = CLONE_PIDFD | CLONE_PARENT_SETTID;

	return !(wish->flags & (~(u64)UINT32_MAX | CSIGNAL)) && !wish->set_tid &&
	       !wish->set_tid_size && (wish->flags & two_results) != two_results;
}

/* Only clone3 refuses these. */
static bool is_valid(const struct clone_args *wish)
{
	return wish->exit_signal < NSIG && !wish->stack == !wish->stack_size &&
	       !(wish->flags & CLONE_DETACHED) &&
	       !(wish->flags & (CLONE_THREAD | CLONE_PARENT) && wish->exit_signal);
}

void clone3_translate(struct task *task)
{
	struct call *call = &task->call;
	struct clone_args wish = { 0 };
	u64 size = call->registers[1];

	if (call->decoded.row != ROW_clone3 ||
	    call->seat->plan->route[ROW_clone3] == ROUTE_DENIED || size < CLONE_ARGS_SIZE_VER0 ||
	    size > sizeof(wish) || !task_read(task, &wish, call->registers[0], size) ||
	    !fits_clone(&wish) || !is_valid(&wish))
		return;
	call_begin(call, &task->seat, SYS_clone, (u64[CALL_ARGS]){ 0 });
	call_redirect(call, CLONE_ARG_FLAGS, wish.flags | wish.exit_signal);
	call_redirect(call, CLONE_ARG_STACK, wish.stack + wish.stack_size);
	call_redirect(call, CLONE_ARG_PARENT_TID,
		      wish.flags & CLONE_PIDFD ? wish.pidfd : wish.parent_tid);
	call_redirect(call, CLONE_ARG_CHILD_TID, wish.child_tid);
	call_redirect(call, CLONE_ARG_TLS, wish.tls);
	/* Only now can it tell that the call makes a thread. */
	touches_before_call(task);
}

/* The variant, and the kernel under it. */
#include <errno.h>
#include <sys/syscall.h>
#include <sys/uio.h>

#include "engine/arguments.h"
#include "proto/held.h"
#include "tests/fuzz/mock.h"

#define OWN_DESCRIPTOR 100

s64 kernel_result;

static u8 *within(u8 *start, u64 room, u64 offset, u64 size)
{
	return offset <= room && size <= room - offset ? start + offset : NULL;
}

static u8 *locate(const struct iovec *there)
{
	u64 at = (u64)there->iov_base;

	errno = EFAULT;
	if (at < run.window)
		return within(acting->memory, MEMORY_SIZE, at - MEMORY_AT, there->iov_len);
	return within(acting->private, WINDOW_PRIVATE_SIZE, at - run.window - WINDOW_PRIVATE,
		      there->iov_len);
}

ssize_t __wrap_process_vm_readv(pid_t tid, const struct iovec *here, u64 count,
				const struct iovec *there)
{
	const u8 *from = locate(there);

	(void)tid, (void)count;
	if (from)
		memcpy(here->iov_base, from, there->iov_len);
	return from ? (ssize_t)there->iov_len : -1;
}

ssize_t __wrap_process_vm_writev(pid_t tid, const struct iovec *here, u64 count,
				 const struct iovec *there)
{
	u8 *to = locate(there);

	(void)tid, (void)count;
	if (to)
		memcpy(to, here->iov_base, there->iov_len);
	return to ? (ssize_t)there->iov_len : -1;
}

/* Followers have checked all that a leader waits for, and no more comes for a follower. */
static s64 wait_for_connector(struct task *task)
{
	struct cursors *cursors = &task->seat.control->cursors;

	if (run.role->follower || !task->tracee.awaits_connector)
		variant_end();
	cursors->tail = cursors->head;
	cursors->kept_tail = cursors->kept_head;
	held_queue_of(task->seat.control)->sent = held_queue_of(task->seat.control)->queued;
	return 0;
}

/* Whatever the leader says, a follower's own call or one of these is all that its kernel gets. */
static bool follower_may_make(const struct task *task, s64 number)
{
	static const s64 calls[] = { SYS_pread64,      SYS_pwrite64, SYS_openat,    SYS_openat2,
				     SYS_close,	       SYS_chdir,    SYS_clone,	    SYS_execve,
				     SYS_rt_sigaction, SYS_mmap,     SYS_munmap,    SYS_madvise,
				     SYS_seccomp,      SYS_execveat, SYS_prlimit64, SYS_mlockall,
				     SYS_munlockall,   SYS_mlock2,   SYS_munlock,   SYS_prctl };

	for (size_t i = 0; i < COUNT_OF(calls); i++)
		if (number == calls[i])
			return true;
	return number == task->call.number && task->call.row->executor != BY_LEADER &&
	       task->call.row->executor != BY_NOBODY;
}

/* Every socket has room for held output. */
static s64 describe_socket(struct task *task, u64 at)
{
	static const u32 memory[] = { 0, 0, 0, MIB };

	return task_write(task, at, memory, sizeof(memory)) ? 0 : -EFAULT;
}

/* A kernel's success would say that a million structures are there. */
static bool names_too_much(const struct call *call)
{
	for (const struct arg *arg = call->row->args; arg < call->row->args + CALL_ARGS; arg++)
		if (arg->kind >= ARG_STRUCT_IN && argument_size(call, arg) > MEMORY_SIZE)
			return true;
	return false;
}

s64 __wrap_tracee_call(struct tracee *tracee, s64 number, const u64 arguments[CALL_ARGS])
{
	struct task *task = (struct task *)tracee;
	static pid_t children;
	bool is_own = !run.role->follower && number != task->call.number;

	fetch_forget(&task->tracee.fetched);
	if (number == SYS_futex && arguments[0] >= run.window)
		return wait_for_connector(task);
	REQUIRE(!run.role->follower || follower_may_make(task, number));
	if (number == SYS_clone && (run.role->follower || kernel_result > 0))
		task->tracee.born = task->tracee.tid + 2 + 2 * (children++ % SLOT_COUNT);
	if (is_own && number == SYS_getsockopt)
		return describe_socket(task, arguments[3]);
	if (number == SYS_execve && !run.role->follower)
		return -ENOEXEC; /* It would go on to read the new image. */
	if (!run.role->follower && names_too_much(&task->call))
		return -EFAULT;
	if (!run.role->follower)
		return is_own && number == SYS_ppoll ? 0 : kernel_result;
	return number == SYS_pread64 ? (s64)arguments[2] : 0;
}

s64 __wrap_task_give_fd(void)
{
	return OWN_DESCRIPTOR;
}

enum stop __wrap_tracee_continue(void)
{
	return STOP_CARRIER;
}

bool __wrap_tracee_answers(void)
{
	return true;
}

bool __wrap_tracee_step(void)
{
	return false;
}

void __wrap_tracee_park(void)
{
}

bool __wrap_window_renew(void)
{
	variant_end();
}

/* Only the first task runs, on the caller's stack. */
struct fiber *__wrap_fiber_start(void)
{
	return NULL;
}

void __wrap_reap_adopt(void)
{
}

void __wrap_fiber_wait(void)
{
	await_message();
}

void __wrap_fiber_sleep(void)
{
	variant_end();
}

void __wrap_fibers_stop(void)
{
}

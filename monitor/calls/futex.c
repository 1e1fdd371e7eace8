/*
 * Priority-inheriting futexes. The kernel would write their word at moments of its own choosing,
 * and in the leader alone. So the monitors write it, always under the turn, and the leader's task
 * waits on a plain futex. No priority is inherited.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <time.h>

#include "engine/host.h"
#include "monitor/calls/internal.h"

/* When an owner dies, the kernel marks the word but wakes no plain waiter. So they look this often.
 */
#define LOOK_NANOSECONDS 50000000L
#define NANOSECONDS 1000000000L

enum {
	WORD,
	OPERATION,
	DEADLINE = 3
};

static bool read_word(const struct task *task, u32 *word)
{
	return task_read(task, word, argument(&task->call, WORD), sizeof(*word));
}

static bool write_word(struct task *task, u32 word)
{
	return task_write(task, argument(&task->call, WORD), &word, sizeof(word));
}

static u32 owner_of(u32 word)
{
	return word & FUTEX_TID_MASK;
}

static bool waits(const struct call *call)
{
	return call->decoded.row == ROW_futex_FUTEX_LOCK_PI ||
	       call->decoded.row == ROW_futex_FUTEX_LOCK_PI2;
}

/* Every variant does this as it reaches the call, so that the owner's unlock will be a call too. */
static bool announce_waiter(struct task *task)
{
	u32 word;

	if (waits(&task->call) && read_word(task, &word) && owner_of(word) &&
	    owner_of(word) != (u32)task->leader_tid)
		write_word(task, word | FUTEX_WAITERS);
	return false;
}

/* How long to sleep before looking again, or an error. */
static s64 next_sleep(const struct task *task)
{
	const struct call *call = &task->call;
	bool real = call->decoded.row == ROW_futex_FUTEX_LOCK_PI ||
		    argument(call, OPERATION) & FUTEX_CLOCK_REALTIME;
	struct timespec deadline, now;

	if (!argument(call, DEADLINE))
		return LOOK_NANOSECONDS;
	if (!task_read(task, &deadline, argument(call, DEADLINE), sizeof(deadline)))
		return -EFAULT;
	if (deadline.tv_sec < 0 || (u64)deadline.tv_nsec >= NANOSECONDS)
		return -EINVAL;
	clock_gettime(real ? CLOCK_REALTIME : CLOCK_MONOTONIC, &now);
	if (deadline.tv_sec - now.tv_sec > 1)
		return LOOK_NANOSECONDS;
	s64 left = (deadline.tv_sec - now.tv_sec) * NANOSECONDS + deadline.tv_nsec - now.tv_nsec;

	return left > 0 ? (s64)smaller((u64)left, LOOK_NANOSECONDS) : -ETIMEDOUT;
}

static u64 plain(const struct task *task, u32 operation)
{
	return operation | (argument(&task->call, OPERATION) & FUTEX_PRIVATE_FLAG);
}

/* Returns with the turn: 0 to look again, or the error with which the call ends if it is still
 * owned. */
static s64 sleep_once(struct task *task, u32 word, struct timespec *span, u64 span_at)
{
	struct call *call = &task->call;
	s64 nanoseconds = next_sleep(task);

	if (nanoseconds < 0)
		return nanoseconds;
	*span = (struct timespec){ .tv_nsec = nanoseconds };
	task->in_hand.awaits_lock = true;
	turn_release(call);
	host_execute(
		call, SYS_futex,
		(u64[CALL_ARGS]){ argument(call, WORD), plain(task, FUTEX_WAIT), word, span_at });
	turn_take(call);
	fetch_forget(&task->tracee.fetched);
	task->in_hand.awaits_lock = false;
	return task->tracee.signals.deferred ? -ERESTARTNOINTR : 0;
}

static s64 lock(struct task *task, u32 *word)
{
	u32 self = (u32)task->leader_tid;
	u64 span_at;
	struct timespec *span = (struct timespec *)stage_space(task, sizeof(*span), &span_at);

	if (owner_of(*word) == self)
		return -EDEADLK;
	for (s64 error = span ? 0 : -ENOMEM; owner_of(*word) && owner_of(*word) != self;) {
		if (!waits(&task->call))
			return -EAGAIN;
		/* A new owner took it without a call. Starting again announces this waiter. */
		if (error || !(*word & FUTEX_WAITERS))
			return error ?: -ERESTARTNOINTR;
		error = sleep_once(task, *word, span, span_at);
		if (!read_word(task, word))
			return -EFAULT;
	}
	*word |= self;
	return 0;
}

/* The next task, going round, that waits for it. The same address may be another process's copy. */
static const struct task *next_waiter(const struct task *task, u32 word)
{
	const struct group *group = task->process->group;

	for (u32 i = 1; i < group->slots_used; i++) {
		const struct task *other = group->tasks[(task->seat.task + i) % group->slots_used];
		u32 theirs;

		if (other && other->in_hand.awaits_lock &&
		    argument(&other->call, WORD) == argument(&task->call, WORD) &&
		    read_word(other, &theirs) && theirs == word)
			return other;
	}
	return NULL;
}

/* It is handed over, as the kernel does it, so that the owner cannot take it back for ever. */
static s64 unlock(struct task *task, u32 *word)
{
	if (owner_of(*word) != (u32)task->leader_tid)
		return -EPERM;
	const struct task *next = next_waiter(task, *word);

	*word = next ? (u32)next->leader_tid | FUTEX_WAITERS : 0;
	return 0;
}

static void lead_futex(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	bool unlocks = call->decoded.row == ROW_futex_FUTEX_UNLOCK_PI;
	u32 word;

	if (argument(call, WORD) % sizeof(word))
		call->result = -EINVAL;
	else if (!read_word(task, &word))
		call->result = -EFAULT;
	else
		call->result = unlocks ? unlock(task, &word) : lock(task, &word);
	if (!call->result && !write_word(task, word))
		call->result = -EFAULT;
	if (call->result)
		return;
	MESSAGE_SET(annex, futex_word, word);
	if (unlocks)
		TASK_CALL(task, SYS_futex, argument(call, WORD), plain(task, FUTEX_WAKE),
			  INT32_MAX);
}

static void follow_futex(struct task *task, const Dmvx__Annex *annex)
{
	write_word(task, annex->futex_word);
}

const struct hooks futex_hooks = { .private = announce_waiter,
				   .lead = lead_futex,
				   .follow = follow_futex };

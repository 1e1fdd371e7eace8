/* A follower's kernel would look for the wrong tid in a robust mutex, so its monitor does that
 * part. */
#include <linux/futex.h>

#include "monitor/tasks/task.h"

static void release_lock(struct task *task, u64 word_at)
{
	u32 word;

	if (!task_read(task, &word, word_at, sizeof(word)) ||
	    (word & FUTEX_TID_MASK) != (u32)task->leader_tid)
		return;
	word = (word & FUTEX_WAITERS) | FUTEX_OWNER_DIED;
	task_write(task, word_at, &word, sizeof(word));
}

/* What the leader's kernel does to the robust mutexes of a task that ends. */
void robust_release(struct task *task)
{
	struct {
		u64 next, offset, pending;
	} head;
	u64 list = task->robust_list;

	task->robust_list = 0;
	if (!list || !task_read(task, &head, list, sizeof(head)))
		return;
	u64 entry = head.next & ~1UL;

	for (unsigned i = 0; i < ROBUST_LIST_LIMIT && entry != list; i++, entry &= ~1UL) {
		release_lock(task, entry + head.offset);
		if (!task_read(task, &entry, entry, sizeof(entry)))
			break;
	}
	if (head.pending)
		release_lock(task, (head.pending & ~1UL) + head.offset);
}

/*
 * The leader waits until the followers have checked the other streams as far as they go now.
 *
 * A follower that agrees to a call has checked only that call's own stream. But another process may
 * have diverged and passed the result on, through a pipe, say. Every variant of this process reads
 * the same bytes from it, so they would all agree. What that process did is in its stream before it
 * takes effect, so once every stream is checked, nothing that differed can have reached this call.
 */
#include <stdlib.h>

#include "monitor/flow/arrears.h"
#include "monitor/flow/internal.h"
#include "monitor/flow/release.h"

/* A follower forgets a question about a stream that it has yet to open, if many more come. */
#define ASK_AGAIN_SECONDS 0.1

struct barrier {
	struct fiber *fiber;
	size_t count;
	LIST_ENTRY(barrier) link;
	struct stream_mark {
		u32 stream;
		u64 position;
	} places[];
};

static LIST_HEAD(, barrier) waiting;

static bool is_checked(const struct group *group, u64 position)
{
	for (unsigned peer = 0; group && peer < peers_count(); peer++)
		if (peers_live() & ~group->finished & 1U << peer && group->checked[peer] < position)
			return false;
	return true;
}

/* Drops the places that have been checked from the end of the list. True once none is left. */
static bool is_passed(struct barrier *barrier)
{
	for (; barrier->count; barrier->count--) {
		const struct stream_mark *last = &barrier->places[barrier->count - 1];

		if (!is_checked(group_find(last->stream), last->position))
			return false;
	}
	return true;
}

static void ask(struct group *group)
{
	group->asked = group_position(group);
	group_flush(group);
	watch_call_attention(group);
}

struct barrier *barrier_raise(struct task *task, const struct group *except)
{
	size_t groups = 0;

	FOR_EACH_GROUP (group)
		groups++;
	struct barrier *barrier =
		task_keep(task, calloc(1, sizeof(*barrier) + groups * sizeof(struct stream_mark)));

	FOR_EACH_GROUP (group) {
		u64 position = group_position(group);

		if (group == except || is_checked(group, position))
			continue;
		barrier->places[barrier->count++] = (struct stream_mark){ group->stream, position };
		if (group->asked < position)
			ask(group);
	}
	return barrier;
}

void barrier_await(struct barrier *barrier, double seconds)
{
	double start = ev_time(), asked = start;

	barrier->fiber = fiber_current();
	LIST_INSERT_HEAD(&waiting, barrier, link);
	while (!is_passed(barrier) && ev_time() - start < seconds) {
		if (ev_time() - asked >= ASK_AGAIN_SECONDS) {
			asked = ev_time();
			ask(group_find(barrier->places[barrier->count - 1].stream));
		}
		fiber_sleep(ASK_AGAIN_SECONDS);
	}
	LIST_REMOVE(barrier, link);
}

void barrier_recheck(void)
{
	struct barrier *barrier;

	LIST_FOREACH (barrier, &waiting, link)
		if (is_passed(barrier))
			fiber_wake(barrier->fiber);
}

void barrier_ask_afresh(void)
{
	FOR_EACH_GROUP (group)
		group->asked = 0;
}

void barrier_heard(unsigned peer, const Dmvx__Mark *checked)
{
	struct group *group = group_find(checked->stream);

	if (group)
		group->checked[peer] = checked->position;
	barrier_recheck();
}

/* Its death gives dmvx-run's status, which a divergence found later could not change. */
void barrier_before_death(struct tracee *tracee)
{
	struct task *task = (struct task *)tracee;

	release_before_death(task);
	stores_compare_before_death(task);
	arrears_await(task);
	if (task->process == process_root())
		barrier_await(barrier_raise(task, NULL), task->seat.plan->timeout_ms / 1000.0);
}

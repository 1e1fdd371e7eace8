/* How the turn passes: while the leader makes a call, and where it has stopped a task without one.
 */
#pragma once

#include "base/order.h"
#include "engine/engine.h"

/* Whether other tasks are likely to run before the call is recorded. */
bool passing_may_wait(const struct call *call);

/* Gives the call's result. The task has the turn before and after, but perhaps not meanwhile. */
s64 passing_execute(struct call *call, s64 (*execute)(struct call *));

/* The leader's monitor has found the turn free while tasks want it. */
void turn_offer(struct control *control);

/* A follower's next record, or NULL if it has not arrived. The variant can change it. */
static inline const struct record *passing_front(const struct seat *seat)
{
	const struct cursors *cursors = &seat->control->cursors;
	u64 tail = load_acquire(&cursors->tail);

	return load_acquire(&cursors->head) - tail >= sizeof(struct record)
		       ? (const struct record *)(seat->ring +
						 tail % RING_SIZE / RECORD_ALIGN * RECORD_ALIGN)
		       : NULL;
}

/* Then the task must not run on unwatched, or it may pass the point at which the leader stopped. */
static inline bool passing_landmark_is_next(const struct seat *seat)
{
	const struct record *front = passing_front(seat);

	return front && front->row == ROW_landmark && front->task == seat->task;
}

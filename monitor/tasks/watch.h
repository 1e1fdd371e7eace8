/* The watch, which keeps any task from starving the others of its group. */
#pragma once

#include "monitor/tasks/task.h"

#define MILLISECOND 1000UL /* Processor time is counted in microseconds. */

/* A word of a landmark's scene, counted from 1, that a follower has found different. */
struct objection {
	u32 word, value;
};

/* Kept by watch.c, which looks at the group every few milliseconds while it is "on". */
struct watch {
	bool on;
	u64 position;
	u64 attention, told; /* A follower's: how far it must get, and has said that it is. */
	unsigned ticks, quiet_ticks, probe_after;
	struct pursuit *pursuit; /* While the holder of the turn is being run to a landmark. */

	/* The leader's. */
	u64 turn;	     /* At the last tick. */
	unsigned held_ticks; /* For which the same task has kept the turn while others wanted it. */
	unsigned still_ticks; /* For which the stream has stood still while somebody waited. */
	u64 still_since;      /* The holder's clock at the first of those. */
	u64 patience;	      /* After how much processor time it is due to be preempted. */
	double preempted_at;
	struct objection objections[32]; /* The latest. */
	unsigned objection_count;
	u64 ends_at; /* One more than the position at which the followers would not be stopped. */
	u32 runner;  /* One more than the slot of a task that runs on despite job control. */
	LIST_ENTRY(group) link;
};

void watch_closely(struct group *group);
void watch_call_attention(const struct group *group);
void watch_attend(u32 stream, u64 position);

/* Tells the leader how far this follower has got, if it waits to hear. All of that has matched. */
void watch_tell_checked(struct group *group);

/* For a task that the watch has interrupted: whether it spins, and now stands at its fixed point.
 */
bool watch_finds_spin(struct task *task);

/* The leader's, for such a task that does not spin: whether it should be stopped at a landmark. */
bool watch_wants_preempted(const struct task *task);
/* The processor time of its process, and how much of that it is known to have run without a call.
 */
u64 watch_clock(const struct task *task);
u64 watch_stretch(const struct task *task);

/* What a task was found to be doing decides how soon there is another preemption. */
void watch_note_waiting(struct task *task);
void watch_note_computing(struct group *group, bool may_be_waiting);
bool watch_waits_often(const struct task *task);

/* Lets job control halt a task that has run on, at the next moment at which it would run. */
void watch_halt(struct task *task);

/* Names a stopped task and its place. Made with malloc. */
char *watch_describe(const struct task *task);

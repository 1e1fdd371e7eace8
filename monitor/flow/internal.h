/* What the files of this folder share. */
#pragma once

#include "monitor/calls/calls.h"
#include "monitor/flow/flow.h"
#include "monitor/flow/records.h"
#include "monitor/image/image.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/window.h"

extern struct flow {
	struct flow_setup setup;
	struct flow_counters counters;
	u64 oom_kills; /* On this host, when the run started. */
} flow;

struct flow_role {
	/* Records the call in hand, or checks it against its record. */
	void (*carry)(struct task *task);
	/* ipmon has carried the call, and a signal is due before it returns. */
	void (*finish_with_signal)(struct task *task);
	/* The task's process has died, and it has the turn. False if that went to another task. */
	bool (*end_stream)(struct task *holder);
	/* The first process has died before its exec. May be NULL. */
	void (*never_started)(struct task *task);
	/* The leader made the call before the filter that refuses it was added. May be NULL. */
	bool (*was_made)(struct task *task);
};

void death_handle(struct task *task);
u64 death_count_oom_kills(void);

void offer_and_execute(struct task *task, Dmvx__Annex *annex,
		       void (*execute)(struct task *, Dmvx__Annex *));

/* Shows the followers at most that part of the output, and leaves it in the space. Gives its size.
 */
typedef u64 piece_shower(struct task *task, u8 *space, u64 offset, u64 size);

/* False, having done nothing, unless the call is a long write to a stream of bytes. */
bool pieces_write(struct task *task, piece_shower *show);

/* Notes how far every stream goes now, and asks the followers about them. It lasts for the call. */
struct barrier *barrier_raise(struct task *task, const struct group *except);
void barrier_await(struct barrier *barrier, double seconds);

void agreement_await(struct task *task, const struct writer *entry);

/* False if it was a refusal. */
bool agreement_answer(struct task *task, const struct received *entry);

/* A follower's call does not match the record. Returns only once the task is dead. */
void mismatch_raise(struct task *task, enum outcome outcome, const struct received *record,
		    const struct data *theirs);

/* A follower's task waits for the leader's reply. NULL if that is of another kind. */
const Dmvx__Control *ask_leader(struct task *task, const Dmvx__Control *question,
				Dmvx__Control__BodyCase reply);

bool miss_recover(struct task *task, const struct data *wanted);

/* True on a follower that has failed the call as the leader's sandbox did. */
bool sandbox_refuses(struct task *task);

/* The leader's aside, and a follower's. That is false if the record is malformed. */
void aside_agree(struct task *task, enum row_number row, const Dmvx__Annex *annex);
bool is_aside(const struct record *header);
bool aside_follow(struct task *task, const struct received *record);

/* The leader compares what is due before the call in hand, or as a signal kills the process. */
void stores_compare(struct task *task);
void stores_compare_before_death(struct task *task);
void stores_compare_at_death(struct task *holder, bool was_killed);
void stores_heard(struct task *task, const Dmvx__Verdict *verdict);
bool stores_follow(struct task *task, const struct received *record);

/* The leader's task joins those with which the call in hand will make it share memory. */
void join_sharers(struct task *task);
bool join_follow(struct task *task, const struct received *record);

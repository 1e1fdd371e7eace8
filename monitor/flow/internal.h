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
} flow;

struct flow_role {
	/* Records the call in hand, or checks it against its record. */
	void (*carry)(struct task *task);
	/* ipmon has carried the call, and a signal is due before it returns. */
	void (*finish_with_signal)(struct task *task);
	bool (*read_privately)(struct task *task);
	/* The task's process has died, and it has the turn. False if that went to another task. */
	bool (*end_stream)(struct task *holder);
	/* The first process has died before its exec. May be NULL. */
	void (*never_started)(struct task *task);
};

void death_handle(struct task *task);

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

/* The irregular calls: what the monitor must do for one, beside what its row in the table says. */
#pragma once

#include "monitor/tasks/task.h"
#include "policy/policy.h"

/* Any member may be NULL. None runs for a call that the table or the policy refuses. */
struct hooks {
	/* Either side. True if this use of the call is private, and has been dealt with. */
	bool (*private)(struct task *task);
	/* Leader, before a lockstep entry: what the followers need in order to agree. */
	void (*propose)(struct task *task, Dmvx__Annex *annex);
	/* Follower: whether what was proposed is true of its own call too. */
	bool (*matches)(struct task *task, const Dmvx__Annex *annex);
	/* Follower, once the entry has matched. */
	void (*consider)(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict);
	/* The same, for a call that needs no consent and so may also come without lockstep. */
	void (*hear)(struct task *task, const Dmvx__Annex *annex);
	/* Leader, in place of lead_execute(). */
	void (*lead)(struct task *task, Dmvx__Annex *annex);
	/* Follower, if the leader's call succeeded. */
	void (*follow)(struct task *task, const Dmvx__Annex *annex);
	/* Once a successful call is recorded: on either side, and then on one. */
	void (*after)(struct task *task, const Dmvx__Annex *annex);
	void (*after_lead)(struct task *task, const Dmvx__Annex *annex);
	void (*after_follow)(struct task *task, const Dmvx__Annex *annex);
};

struct calls_setup {
	const struct policy *policy;
	void (*child_life)(
		void *task);	     /* A new task's fiber. It starts with clone_set_up_child(). */
	const struct trees *allowed; /* What a follower may run; NULL allows all. */
	const char *follower_exec;
	struct ev_loop *loop;
	bool replays; /* The leader is a recording, so there is no file of its to open. */
};

void calls_start(const struct calls_setup *setup);

/* Never NULL. */
const struct hooks *hooks_of(const struct call *call);

/* dmvx's own exec of the program, which calls.deny does not cover. */
bool is_launch(const struct call *call);

void clone_set_up_child(struct task *task);

/* The leader's: asks the kernel what argument 0 is. */
void descriptor_classify(struct task *task);

/* False if the fault is the program's own. If it read the counter, that is left to be carried. */
bool clock_emulate(struct task *task, bool *reads_counter);

/* The task is parked. It is left ready to resume into the handler. */
void signal_deliver(struct task *task, const siginfo_t *info, bool after_call);
void signal_hide_fault(struct task *task);

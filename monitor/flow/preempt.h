/* Taking the turn from a task that keeps it. For the files of this folder. */
#pragma once

#include "monitor/tasks/pursuit.h"

/* carry.c. Carries an event that is no call of the program's. The task is parked. */
void carry_pseudo(struct task *task, enum row_number row, u64 argument);
void carry_stop(struct task *task, enum stop stop);
void carry_name_pseudo(struct task *task, enum row_number row, u64 argument);

/* A follower's finding travels in its verdict. */
void preempt_answer(struct task *task, Dmvx__Verdict *verdict);
void preempt_heard(struct task *task, const Dmvx__Verdict *verdict);

/* carry.c. The task has come to something that is recorded, so any search for a landmark ends. */
void carry_abandon_search(struct task *task);
void leader_abandons(struct task *task);
void follower_abandons(struct task *task);

/*
 * Before any call or event is recorded or checked. They end a pursuit, and say whether the task
 * must pass the turn before its call.
 */
bool leader_recalls(struct task *task);
bool follower_recalls(struct task *task);

/* For a task that stands in its own code. A follower's says whether there was anything to do. */
void leader_preempts(struct task *task);
bool follower_preempts(struct task *task);

/* tether.c. Every variant ties one at the same landmark, and cuts it when asked to hold still. */
bool tether_is_due(const struct task *task);
void tether_tie(struct task *task);
void tether_cut(struct task *task);
bool tether_takes_fault(struct task *task);

/*
 * Where a follower's call may differ from the leader's: in output that is unchecked, in what it
 * writes to the run's own channels, and in addresses that it gives to a seccomp filter or to
 * F_SETFD.
 */
#pragma once

#include "monitor/flow/records.h"

/* follow_check(), but for the differences that are allowed. */
enum outcome leeway_check(struct task *task, struct received *record, struct data *theirs);

/* Replays the record by that function, and makes its results this variant's own. */
void leeway_replay(struct task *task, struct received *record,
		   void (*replay)(struct task *, struct received *));

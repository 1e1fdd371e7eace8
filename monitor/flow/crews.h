/* What the rest of the monitor asks of crews, which monitor/mapped/crew.h describes. */
#pragma once

#include "monitor/flow/records.h"

/* The leader's, before the run starts: no crew may be formed, for that lasting reason. */
void crews_rule_out(const char *why);

/* The leader's: why processes that share memory last came to take turns, or NULL if none has. */
const char *crews_why_turns(void);
void crews_note_turns(const char *why);

/* The leader hears that a follower's process has touched memory more or less often than its own. */
void crews_heard_uneven(u32 stream);

/* The leader's, before any call that makes a task. It guards what the child would share. */
void crews_before_fork(struct task *task);

/* Closes the parked task's crew, if it is guarded, and makes it take turns. The reason must last.
 */
void crews_fall_back(struct task *task, const char *why);

/* A follower's side of those asides, and of a touch that its variant has not made. */
bool crews_follow(struct task *task, const struct received *record);

/* A follower's variant is about to make a touch, and the next record is of something else. */
void crews_follow_refusal(struct task *task);

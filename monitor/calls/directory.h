/*
 * The working directory steers every call that takes a relative path. At level process a chdir may
 * skip lockstep, and so a hijacked leader can make one unseen. These make sure that an agreed call
 * still runs in the directory that every variant went to. At other levels they do nothing.
 */
#pragma once

#include "monitor/calls/calls.h"

extern const struct hooks directory_hooks;

/* The leader's, before a lockstep entry: says where its variant has gone since the last one. */
void directory_propose(struct task *task, Dmvx__Annex *annex);

/* A follower's: whether its own variant has gone there too. */
bool directory_matches(struct task *task, const Dmvx__Annex *annex);

/* The leader's, once that is agreed. Returns 0, or the error with which the call must fail. */
s64 directory_enforce(struct task *task, const Dmvx__Annex *annex);

/* The leader's, when an exec has succeeded. */
void directory_note(struct task *task);

/* A follower's, before its loader or its exec looks a path up on this host. */
void directory_catch_up(struct task *task);

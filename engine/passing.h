/* What becomes of the leader's turn while it makes a call. For engine/lead.c. */
#pragma once

#include "engine/engine.h"

/* Whether other tasks are likely to run before the call is recorded. */
bool passing_may_wait(const struct call *call);

/* Gives the call's result. The task has the turn before and after, but perhaps not meanwhile. */
s64 passing_execute(struct call *call, s64 (*execute)(struct call *));

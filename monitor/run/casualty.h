/*
 * The smaller answer to a divergence: one process is killed in every variant, and its stream is
 * abandoned. monitor/calls/outward.h says why that is sound. For decide.c and messages.c.
 *
 * The leader's process dies as if of SIGKILL from outside, and its stream ends as usual. A follower
 * that has found no fault with the stream follows it to that end. One that has, a dissenter,
 * cannot. It is told twice: to discard what comes, once the leader's process can send nothing more,
 * and later that the stream has ended.
 */
#pragma once

#include "monitor/tasks/failure.h"

/* The leader's side. A divergence in a stream that has been abandoned is no news. */
bool casualty_is_known(const struct failure *failure);

/* The process whose death answers the divergence. After one NULL, the run is to end. */
struct process *casualty_choose(const struct failure *failure);
void casualty_kill(struct process *process);

/* After each of a follower's two messages about a divergence has been acted on. */
void casualty_heard(unsigned peer, const Dmvx__Divergence *divergence);

/*
 * Whether a variant may be why that follower is lost. Between those messages its monitor reads the
 * memory of a process under attack, and the run must not go on without it if that brings it down.
 */
bool casualty_may_have_felled(unsigned peer);

/* A follower's side. False if it cannot go on without that stream. */
bool casualty_dissent(const struct failure *failure);
void casualty_abandon(const Dmvx__Mark *mark);

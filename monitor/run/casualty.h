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

/* That follower has said all that it will about a divergence in the stream. */
void casualty_note_dissenter(unsigned peer, u32 stream);

/* A follower's side. False if it cannot go on without that stream. */
bool casualty_dissent(const struct failure *failure);
void casualty_abandon(const Dmvx__Mark *mark);

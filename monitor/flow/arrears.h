/*
 * Lockstep for a follower that is behind. The leader makes each call without waiting for it, and
 * notes the verdict that it owes. For this folder and monitor/run/.
 *
 * Lockstep also orders the streams, and some calls count on that. A follower must have seen one
 * process register with a shared epoll instance, say, before another process is given the event.
 * So what the other streams recorded after a call is granted to it only once that verdict is in.
 */
#pragma once

#include "monitor/tasks/group.h"

/* The peer falls behind. The function is called when it has joined and owes nothing more. */
void arrears_open(unsigned peer, void (*settled)(unsigned peer));

/* For a peer that has been dropped. */
void arrears_forget(unsigned peer);

/* Grants the peer all that there is by now, or settles its account, unless it owes a verdict. */
void arrears_advance(unsigned peer);

/* The group's call is about to be made. Returns whether a follower has yet to agree to it. */
bool arrears_note_call(struct group *group);
void arrears_note_end(const struct group *group);

/* Returns whether the verdict was one that the peer owed. */
bool arrears_hear(unsigned peer, const Dmvx__Verdict *verdict);
void arrears_hear_finished(unsigned peer, u32 stream);

/* Before a process gives the run's status: waits for followers that are catching up. */
void arrears_await(struct task *task);

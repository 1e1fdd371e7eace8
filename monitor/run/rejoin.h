/*
 * Followers whose link has failed, and that come back. For the rest of this folder.
 *
 * Within the timeout the connectors mend a link by themselves. After it, if the policy goes on, the
 * follower is behind: it is heard, but nothing waits for it. When it is near it joins, and is
 * waited for again. It is back once it has checked all that it missed.
 */
#pragma once

#include "monitor/tasks/failure.h"

/* Leader: before the program starts. */
void rejoin_start(void);

/* Starts to keep what the peer misses. False, after a notice, if there is no place for that. */
bool rejoin_fall_behind(unsigned peer);

/* Corrects what a late follower says of a divergence, which it takes to be of this moment. */
void rejoin_date_divergence(unsigned peer, Dmvx__Divergence *divergence);

/* Follower: what the leader says of it. */
void rejoin_told(bool behind);

/* Follower, at each slow tick: whether its link is in doubt. */
void rejoin_note_link(bool doubted, u64 tick_ms);

/* How much processor time the leader's tasks may have had while this follower's had to wait. */
u64 rejoin_head_start_ms(void);

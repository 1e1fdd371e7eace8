/* The fast path through the run's own channels. It serves until bytes differ, or calls collide. */
#pragma once

#include "engine/engine.h"

/* For the leader's call on the fast route. False if its monitor must carry the call. */
bool channels_lead(struct call *call);

/* For a follower's record that has matched. False if its monitor must carry the call. */
bool channels_follow(struct call *call, const struct record *record, struct reader body);

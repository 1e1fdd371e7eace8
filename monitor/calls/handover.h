/*
 * Calls that the keeper may answer, while it holds an earlier generation's listeners. All go in
 * lockstep but a connect to one of network.peers, which ipmon hands over for as long as the
 * control page's "keeper_answers" is set.
 */
#pragma once

#include "monitor/calls/calls.h"

/* The hooks that the call usually has, or a copy that asks the keeper first. */
const struct hooks *handover_hooks(const struct call *call, const struct hooks *usual);

/* Calls that the keeper may answer, while it holds an earlier generation's listeners. */
#pragma once

#include "monitor/calls/calls.h"

/* The hooks that the call usually has, or a copy that asks the keeper first. */
const struct hooks *handover_hooks(const struct call *call, const struct hooks *usual);

/* What engine/stream.c offers beside the functions in engine.h. */
#pragma once

#include "engine/engine.h"

/* Has the connector send what the stream holds, or on a follower acknowledge it, at once. */
void stream_flush(struct call *call);

/*
 * dmvx-run --record. The connector puts the streams in one spool and the monitor puts notes in
 * another. A third process, the scribe, compresses both into the file. For cli/.
 */
#pragma once

#include "base/types.h"

struct recorder;

#define RECORD_LIMIT_DEFAULT (10 * GIB)
#define RECORD_LIMIT_MIN (4 * KIB)

/* What to put in that launch. It does nothing until a monitor starts it. */
const struct recorder *recorder_prepare(const char *path, u64 limit);

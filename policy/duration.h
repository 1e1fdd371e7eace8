/* Durations as people write them: 500ms, 10s, 2m. For policy/ and cli/. */
#pragma once

#include "base/error.h"

#define DURATION_MAX_MS (24 * 60 * 60 * 1000)

bool duration_parse(const char *text, u32 *ms, struct error *error);

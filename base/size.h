/* Sizes as people write them. */
#pragma once

#include "base/error.h"

/* A whole number of bytes, or of KiB, MiB, GiB or TiB, which may be shortened to K, M, G or T. */
bool size_parse(const char *text, u64 *bytes, struct error *error);

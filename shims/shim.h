/*
 * Replacements for library code that mixes addresses into its randomness, and so would differ
 * between variants. They draw on getrandom(), whose results are replicated. For shims/ only.
 *
 * Every variant loads this library. It links only libc, and no compared call that it makes may
 * depend on an address. A new shim's name also goes into deep-bind.c.
 */
#pragma once

#include "base/types.h"

#define EXPORTED __attribute__((visibility("default")))

/* Fills the buffer, or fails with errno set. */
bool entropy_fill(void *buffer, size_t size);

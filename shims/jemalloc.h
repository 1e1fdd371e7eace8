/* What jemalloc gets in place of libc's clocks. For shims/deep-bind.c. */
#pragma once

/* The replacement for a function that the object with this path imports, or NULL. */
void *jemalloc_shim(const char *object, const char *name);

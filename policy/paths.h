/* The paths in a policy's lists. For policy/. */
#pragma once

#include <limits.h>
#include <string.h>

#include "base/error.h"
#include "proto/plan.h"

/* Every open scans the list. */
#define PATHS_MAX 1024

/* Gives the normal form of an absolute path, or says what is wrong with it. */
bool path_read(const char *path, char normal[PATH_MAX], struct error *error);

/* Adds an absolute path in its normal form, unless it is listed. It consults no file system. */
bool paths_add(struct trees *trees, const char *path, struct error *error);

/* The path after this one. The first is trees->paths, and an empty one ends the list. */
static inline const char *paths_next(const char *path)
{
	return path + strlen(path) + 1;
}

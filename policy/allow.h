/* What a follower's host lets a leader run: dmvxd's --allow list. For cli/ and monitor/. */
#pragma once

#include "base/error.h"
#include "proto/plan.h"

/* Adds a file or a tree, after resolving its links. */
bool allow_add(struct trees *allowed, const char *path, struct error *error);

/* Whether the absolute path is in the list, after resolving as much of it as exists here. */
bool allow_path(const struct trees *allowed, const char *path, struct error *error);

/* Whether "NAME=value" lets the loader take code only from the list, or is not the loader's. */
bool allow_variable(const struct trees *allowed, const char *variable, struct error *error);

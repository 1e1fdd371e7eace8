/* The names by which people refer to rows of the call table. For policy/ and cli/. */
#pragma once

#include "base/error.h"
#include "proto/table.h"

/* Rows from "first" up to, but without, "end". */
struct row_span {
	unsigned first, end;
};

/* A call with all of its commands, or one command. "open" and its like give the row they become. */
bool names_find(const char *name, struct row_span *span, struct error *error);

/* Marks the rows of that name in a policy's "lockstep" or "deny" list, if they may be there. */
bool names_add_lockstep(bool lockstep[ROW_COUNT], const char *name, struct error *error);
bool names_add_denied(bool deny[ROW_COUNT], const char *name, struct error *error);

/* Calls that may act on a file which the program has mapped. The leader's monitor must see those.
 */
#pragma once

#include "engine/engine.h"

/* The argument that names the file whose bytes the call reads, sends or syncs; or -1. */
int call_source(const struct call *call);

/* The argument that names the file which it fills with bytes that no record holds; or -1. */
int call_destination(const struct call *call);

/* It syncs files without naming a descriptor for each. */
bool call_syncs_mappings(const struct call *call);

bool call_may_concern_mapping(struct call *call);

/* Turns what the monitors saw into the fields of a "divergence" event. For monitor/. */
#pragma once

#include <jansson.h>

#include "policy/policy.h"
#include "proto/control.pb-c.h"

/* The most output that a Side carries. */
#define SIDE_DATA_MAX (1 * MIB)

/* All of the message may come from a peer, and any optional part may be missing. */
json_t *divergence_fields(const Dmvx__Divergence *divergence, enum log_data data);

/* The same for a "crash" event. */
json_t *crash_fields(const Dmvx__Side *side, int signal);

/* Whether processes that share memory may run at once in this run, and whether they do. */
#pragma once

#include <jansson.h>

#include "proto/control.pb-c.h"

/* The leader's: for each follower, and then once. */
void sharing_add_host(const Dmvx__Welcome *welcome);
void sharing_start(void);

/* For dmvx status and --stats. */
json_t *sharing_json(void);

/* The leader's followers as the launch names them. Those that answered at the start are its peers.
 */
#pragma once

#include <jansson.h>

#include "monitor/monitor.h"

/* Links the followers and starts the connector. The policy may let it go without some. */
bool roll_call(const struct launch *launch, struct error *error);

/* Once the run has started: reports those that it goes without. */
void roll_report_absent(void);

/* Tells the keeper, which may bring that follower back by a restart. */
void roll_lost(unsigned peer);

/* The names of those that are no peers, for dmvx status. */
void roll_each_absent(void (*visit)(const char *name, json_t *list), json_t *list);

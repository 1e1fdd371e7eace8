/*
 * Before a call after which a channel's bytes could leave the run uncompared, the leader puts an
 * aside in its stream. Followers agree only if no bytes that differ are still in the channel.
 */
#pragma once

#include "monitor/calls/channels.h"
#include "monitor/flow/records.h"

/* For the leader's call in hand. Returns whether any channel has departed. */
bool departures_announce(struct task *task);

/* Frees the list. */
void departures_agree(struct task *task, struct duct_list *ducts);

/* False if the record is malformed. */
bool departures_follow(struct task *task, const struct received *record);

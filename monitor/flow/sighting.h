/*
 * What the leader's monitor learns from the kernel about a descriptor, for the connector's ledger.
 * It goes into the annex of the call in hand, and so has its place in the order of the stream.
 */
#pragma once

#include "monitor/tasks/task.h"
#include "proto/annex.pb-c.h"

/* Before the call's descriptor is classified. */
void sighting_before(struct task *task, Dmvx__Annex *annex);

/* Once the call has been made. */
void sighting_after(struct task *task, Dmvx__Annex *annex);

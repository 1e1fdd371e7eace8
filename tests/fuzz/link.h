/* A real connector's side of its links, in this process. The fuzz input plays its peers. */
#pragma once

#include "connector/link/frame.h"
#include "proto/wire.h"

#define LINK_PEERS 2

void links_start(bool follower);
void links_stop(void);

/* The peer sends these bytes. */
void links_receive(unsigned peer, const u8 *bytes, size_t size);

/* The variant, the monitor or the clock does something to a stream. */
void links_disturb(struct reader *in);

/* What the connector has queued for its monitor. */
struct queue *links_reports(void);

/* This folder's state. */
#pragma once

#include "monitor/peers/peers.h"

extern struct peer_list {
	struct connector *connector;
	const char *names[FOLLOWERS_MAX];
	void (*overhear)(unsigned peer, const Dmvx__Control *message);
	unsigned count, live, late, ever_late;
} peer_list;

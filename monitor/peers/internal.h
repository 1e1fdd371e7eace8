/* This folder's state. */
#pragma once

#include "monitor/peers/peers.h"

extern struct peer_list {
	struct connector *connector;
	const char *names[FOLLOWERS_MAX];
	unsigned count, live, late, ever_late;
} peer_list;

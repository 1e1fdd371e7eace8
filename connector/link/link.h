/* A link: an ordered byte stream between the leader's connector and one follower's. */
#pragma once

#include "base/error.h"

struct link;

enum transport {
	TRANSPORT_AUTO,
	TRANSPORT_TCP,
	TRANSPORT_RDMA,
};

/*
 * Connects to dmvxd at HOST[:PORT] and proves both ends with the key. Blocks for at most timeout_ms
 * in one try, and tries again for wait_ms while nobody answers. The link is on TCP until a
 * connector takes it over. If dmvxd has its --max-runs, it fails with errno EBUSY.
 */
struct link *link_connect(const char *address, const char *key_file, enum transport transport,
			  u32 timeout_ms, u32 wait_ms, struct error *error);

/* The two ends of a link within this host, which needs no key. */
bool link_pair(struct link *ends[2], struct error *error);

/* "tcp", "rdma" or "local", in this process. */
const char *link_transport(const struct link *link);

/* The peer as people name it: "192.0.2.2:7447" or "local". */
const char *link_name(const struct link *link);

/* Drops this process's copy and tells the peer nothing, for use after a fork. */
void link_forget(struct link *link);

/* The one descriptor that the link needs kept open. */
int link_descriptor(const struct link *link);

/* A forgotten link still has its name and transport. This forgets it and frees those too. */
void link_free(struct link *link);

/*
 * How dmvx status, detach, restart and unban reach a run. For monitor/, keeper/ and cli/status/.
 *
 * Each run listens on an abstract packet socket, which needs no directory and vanishes with the
 * monitor. A client sends one request. It gets one JSON object: the run's state, or an "error".
 */
#pragma once

#include <jansson.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/un.h>

#include "base/types.h"

/* The owner's uid, a slash and the run's id follow. */
#define STATUS_PREFIX "dmvx-run/"

#define STATUS_VERSION 1
#define STATUS_REQUEST_SHOW "show"
#define STATUS_REQUEST_DETACH "detach"
#define STATUS_REQUEST_RESTART "restart"
#define STATUS_REQUEST_UNBAN "unban " /* An address follows, or nothing for all. */
#define STATUS_REQUEST_MAX 128
#define STATUS_REPLY_MAX (64 * KIB)

/* The reason goes on from "run ID". */
static inline json_t *status_refusal(const char *reason)
{
	return json_pack("{ss}", "error", reason);
}

/* Returns the address's size. */
static inline socklen_t status_address(struct sockaddr_un *address, uid_t owner, const char *id)
{
	*address = (struct sockaddr_un){ .sun_family = AF_UNIX };
	int length = snprintf(address->sun_path + 1, sizeof(address->sun_path) - 1,
			      STATUS_PREFIX "%u/%.16s", owner, id);

	return (socklen_t)(offsetof(struct sockaddr_un, sun_path) + 1 + (size_t)length);
}

static inline bool status_peer(int fd, struct ucred *peer)
{
	return !getsockopt(fd, SOL_SOCKET, SO_PEERCRED, peer, &(socklen_t){ sizeof(*peer) });
}

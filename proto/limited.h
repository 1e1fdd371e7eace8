/*
 * Some calls take the fast route only with certain arguments. The engine chooses the route by these
 * conditions, and the filter holds a hijacked leader to the same ones.
 */
#pragma once

#include <fcntl.h>
#include <netinet/in.h>

#include "base/types.h"

/* An open with none of these flags neither makes nor changes a file. */
#define OPEN_CHANGING_FLAGS ((u32)(O_ACCMODE | O_CREAT | O_TRUNC | (O_TMPFILE & ~O_DIRECTORY)))

#define SOCKET_TYPE_BITS (~(u32)(SOCK_NONBLOCK | SOCK_CLOEXEC))

/*
 * The sockets that reach nobody until they are connected. A datagram socket can send to any
 * address, even if it is one of a pair, and so can an SCTP stream.
 */
static const struct socket_kind {
	u32 family, type, protocol;
} silent_sockets[] = {
	{ AF_INET, SOCK_STREAM, 0 },  { AF_INET, SOCK_STREAM, IPPROTO_TCP },
	{ AF_INET6, SOCK_STREAM, 0 }, { AF_INET6, SOCK_STREAM, IPPROTO_TCP },
	{ AF_UNIX, SOCK_STREAM, 0 },  { AF_UNIX, SOCK_SEQPACKET, 0 },
};

/* What entry.c and entry-socket.c share. Each "put" is false if it cannot take all of its input. */
#pragma once

#include "engine/arguments.h"

#define NUMBER_SIZE_MAX 10

/* The argument is within the limit for all we know, so the caller must offer more room. */
static inline bool entry_lacks_room(const struct writer *pointee)
{
	return pointee->failed && pointee->room < POINTEE_SIZE_MAX;
}

/* The error queue is read as datagrams are, whatever the socket. */
static inline bool entry_asks_to_truncate(const struct call *call)
{
	u16 row = call->decoded.row;

	return (row == ROW_recvfrom || row == ROW_recvmsg || row == ROW_recvmmsg) &&
	       (argument(call, row == ROW_recvmsg ? 2 : 3) & (MSG_TRUNC | MSG_ERRQUEUE)) ==
		       MSG_TRUNC;
}

/* entry.c */

/* The bytes, with zeros for those within the layout that belong to no field in use. */
bool entry_put_value(struct call *call, struct writer *out, const struct layout *layout, u64 from,
		     u64 size);
bool entry_put_vectors(struct call *call, struct writer *out, u64 vectors, u64 count);

/* entry-socket.c */
bool entry_put_address(struct call *call, struct writer *out, u64 from, u64 size);
bool entry_put_messages(struct call *call, struct writer *out, const struct arg *arg, u64 from);
bool entry_socket_discards(struct call *call);

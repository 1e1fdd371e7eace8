/*
 * The ledger: what the leader did with its clients lately, so that a report can name one. The
 * leader's connector writes it from the records that it is about to send, and shares it with its
 * monitor alone. No variant can reach it, and it costs the program nothing but the guide.
 */
#pragma once

#include "base/types.h"

#define LEDGER_ITEMS 65536UL
#define LEDGER_BYTES (3 * MIB)

enum item_kind {
	ITEM_WAIT,   /* The task waited, or was given work by something other than a client. */
	ITEM_ACCEPT, /* That counts as a wait too. */
	ITEM_INPUT,
	ITEM_OUTPUT,
	ITEM_CLOSE, /* Its name is the peer or the path that the descriptor had. */
	ITEM_BIRTH, /* The task went on in, or started, the task "heir_task" of "heir_stream". */
};

/* In a close, for a call that closes a range. */
#define ANY_DESCRIPTOR (-1)

struct ledger_item {
	u64 position; /* Of its record. */
	u64 bytes_at; /* Its name lies there, and after that the start of its input. */
	union {
		/* Equal for all that one client does. 0 where it is not known, as for a datagram
		 * that is sent. */
		u64 client;
		struct {
			u32 heir_stream, heir_task;
		};
	};
	u32 stream;
	u32 table; /* Equal for the tasks of one process. */
	s32 descriptor;
	u32 size, kept; /* Of the input, and how much of that is here. */
	u16 task;
	u16 name_size;
	u8 kind;
	u8 role; /* The descriptor's, as in a Sighting. */
};

/* Both arrays are rings. The counts never wrap. */
struct ledger {
	/* Set by the monitor. */
	u32 input_max; /* How much of each input to keep. */
	u32 wanted;    /* A stream to bring up to date. The connector clears this when it has. */

	bool complete; /* Whether that stream could be read to its end. */
	u64 item_count, byte_count;
	struct ledger_item items[LEDGER_ITEMS];
	u8 bytes[LEDGER_BYTES];
};

/* Copies out of a ring. The size is at most the ring's. */
static inline void ring_copy(void *to, const u8 *ring, u64 ring_size, u64 at, u64 size)
{
	u64 first = smaller(size, ring_size - at % ring_size);

	__builtin_memcpy(to, ring + at % ring_size, first);
	if (first < size)
		__builtin_memcpy((u8 *)to + first, ring, size - first);
}

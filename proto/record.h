/*
 * Records: what the leader's stream is made of. Little-endian, ISA-neutral and free of addresses.
 *
 * After the header come the sections that its type has, in this order, then zeros up to a multiple
 * of RECORD_ALIGN:
 *
 *   entry   "entry_size" bytes: the arguments in the row's order, leaving out ARG_NONE. A scalar
 *           is a number (proto/wire.h). A pointer is an enum pointee byte; POINTEE_BYTES is
 *           followed by a 32-bit size and that many bytes:
 *             PATH, STRING      the text, without its NUL
 *             STRINGS           each text, with its NUL
 *             BYTES_IN, FD_SET, SIGMASK, SIGMASK_BOX, SOCK_FILTER    the bytes
 *             SOCKADDR          the address, cut or zeroed where the kernel does not look
 *             STRUCT_*          for each element, each FIELD_IN field: a number, the array's bytes,
 *                               or a string with its NUL
 *             EPOLL_EVENT       the events, as a number
 *             IOV_*             each length, as a number
 *             others            sizes and names, in a form that only the engine reads
 *   place   If the header names a duct: a struct place. See proto/board.h.
 *   data    The program's output: in a RECORD_ENTRY all that it offers; in a RECORD_OFFER the part
 *           of that from the offset in "result" on; in a RECORD_CALL what the kernel took. In the
 *           last two, more than DATA_INLINE_MAX becomes a digest and its place in the kept ring.
 *   result  What the kernel wrote, for each output argument.
 *   annex   "annex_size" bytes that only monitors read: an Annex message.
 */
#pragma once

#include "base/types.h"

#define PROTOCOL_VERSION 3
#define RECORD_ALIGN 8UL
#define DATA_INLINE_MAX 240

enum record_type {
	RECORD_CALL = 1, /* A call that has been made: entry, data, result. */
	RECORD_ENTRY,	 /* A lockstep call that waits for agreement: entry, data. */
	RECORD_RESULT,	 /* Its outcome: result. */
	RECORD_SIGNAL,	 /* A signal is delivered here. */
	RECORD_DEATH,	 /* The task's process has ended. */
	RECORD_CONFIRM,	 /* Held output waits for all before this to be acknowledged. */
	RECORD_OFFER,	 /* A call that is about to be made, without waiting: entry, data. */
	RECORD_TOUCH,	 /* The task uses guarded memory. The result is its place in the order. */
};

enum record_flag {
	RECORD_SIGNAL_FOLLOWS = 1 << 0, /* A RECORD_SIGNAL comes before the call returns. */
	RECORD_UNCHECKED = 1 << 1,	/* No data: the policy does not compare this file's. */
	RECORD_LOCAL = 1 << 2,		/* Opens, reads or writes a file that followers have too. */
	RECORD_PREDICTED = 1 << 3,	/* The result is left out. */
	RECORD_QUEUED = 1 << 4,		/* Held output, which has not been sent yet. */
	RECORD_OFFERED = 1 << 5,	/* No entry or data: the offers before it held them. */
	RECORD_PIECE =
		1 << 6, /* An entry with a part of the output, as in an offer. More may follow. */
	RECORD_GUIDED = 1 << 7, /* Its result ends in a guide: see proto/guide.h. */
};

enum pointee {
	POINTEE_NULL,
	POINTEE_BAD,   /* Not readable. */
	POINTEE_OTHER, /* Nothing behind it is compared. */
	POINTEE_BYTES,
};

struct record {
	u32 size; /* Of the header and all sections, without the final zeros. */
	u8 type;
	u8 flags;
	u16 row;
	u16 task; /* Its slot in the group. */
	u16 duct; /* If it reads or writes one of the run's own channels. Otherwise 0. */
	u32 entry_size;
	u32 annex_size;
	s32 descriptor; /* The one that it made, or else acts on, or -1. Only the ledger uses it. */
	s64 result;
};

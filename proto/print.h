/* Calls as text, in the manner of strace. For reports and cli/; not freestanding. */
#pragma once

#include "proto/table.h"

struct printed_call {
	const char *name;
	unsigned count;
	char *arguments[CALL_ARGS]; /* Allocated and escaped. ARG_NONE takes no place. */
};

/*
 * The entry is a record's (proto/record.h). It and the row are untrusted: an argument that the
 * entry does not hold prints as "?". Redacting hides the program's text and bytes, not its numbers.
 */
void print_call(struct printed_call *out, unsigned row, const u8 *entry, size_t size, bool redact);

void printed_call_free(struct printed_call *call);

/* Where two entries of one row first differ: an index into "arguments", or -1. */
int entry_first_difference(unsigned row, const u8 *a, size_t a_size, const u8 *b, size_t b_size);

/* As policies spell it, or "lockstep". */
const char *level_name(enum level level);

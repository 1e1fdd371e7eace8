/* Records that differ between the variants, and that a reader can tell to be its own variant's. */
#pragma once

#include "tests/programs/network.h"

struct note {
	const void *code, *data;
	long number;
};

struct note make_note(long number);
void put_note(int fd, long number);

/* Fails unless the note is this variant's own. Returns its number. */
long check_note(const struct note *note);
long take_note(int fd);

/* A connection to the outside, as far as the monitor can tell. */
int connect_client(void);

/* The key that a leader and dmvxd share, and its file. For connector/ and cli/. */
#pragma once

#include "base/error.h"

#define KEY_SIZE 32

struct link_key {
	u8 bytes[KEY_SIZE];
};

bool key_read(const char *file, struct link_key *key, struct error *error);

/* Writes a new key to a file that must not exist yet, with mode 0600. */
bool key_generate(const char *file, struct error *error);

void key_wipe(struct link_key *key);

/* The one table of a policy's keys, to read, write and warn by. For policy/ and cli/. */
#pragma once

#include "policy/policy.h"

enum key_kind {
	KEY_SWITCH, /* A bool: the first word is false, the second true. */
	KEY_CHOICE, /* An enum, in the order of the words. */
	KEY_LEVEL,  /* The same, with the call table's words. */
	KEY_DURATION,
	KEY_PERIOD, /* A duration that may be zero. */
	KEY_COUNT,
	KEY_BYTES,
	KEY_SIGNAL,
	/* Lists. */
	KEY_LOCKSTEP,
	KEY_DENY,
	KEY_PATHS,
	KEY_PREFIXES,
	KEY_BACK_ENDS,
};

#define KEY_WORDS 3
#define KEY_COUNT_MAX 100000
#define KEY_BYTES_MAX (1024 * GIB)

struct key {
	const char *section, *name;
	enum key_kind kind;
	size_t field; /* Its offset in struct policy. */
	const char *words[KEY_WORDS];
	const char *help; /* Full sentences, for dmvx-policy(5) and "dmvx policy settings". */
	const char *risk; /* What the second word, or a list that is not empty, gives up. */
	const char *third_risk;
};

/* Grouped by section, and ended by a key without a name. */
extern const struct key keys[];

bool keys_check_section(const char *section, struct error *error);
const struct key *keys_find(const char *section, const char *name, struct error *error);

bool key_starts_section(const struct key *key);

static inline bool key_is_list(const struct key *key)
{
	return key->kind >= KEY_LOCKSTEP;
}

/* The words that a switch, choice or level takes, then NULL. */
const char *key_word(const struct key *key, unsigned index);

/* What that word gives up, or NULL. */
const char *key_risk(const struct key *key, const char *word);

/* What a key without such words takes, as in "a duration". */
const char *key_takes(const struct key *key);

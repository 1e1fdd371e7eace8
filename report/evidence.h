/* What two variants did, checked and compared, and what that suggests. For report/. */
#pragma once

#include "proto/control.pb-c.h"
#include "proto/table.h"
#include "report/output.h"

enum role {
	ROLE_LEADER,
	ROLE_FOLLOWER,
	ROLE_COUNT,
};

struct testimony {
	const Dmvx__Side *side; /* Never NULL. */
	const struct row *row;	/* NULL if it was making no call that the table knows. */
	struct output output;
};

struct evidence {
	Dmvx__Divergence__Kind kind;
	bool mispredicted;
	struct testimony of[ROLE_COUNT];
	int argument; /* The first that differs, or -1. */
	bool has_offset;
	u64 offset; /* Of the first differing byte of output. */
};

/* Only the path comes from the program. */
struct cause {
	const char *code;
	const char *text;
	const char *setting; /* For --set, if the difference is benign; or NULL. */
	const char *path;    /* The file in question, which completes the setting; or NULL. */
};

struct cause likely_cause(const struct evidence *evidence);

enum leak {
	LEAK_NONE,
	LEAK_DATA,
	LEAK_CODE, /* At least one lies in an executable or a library, as their static data does. */
};

/* Whether the outputs differ in something that is a user address in both, in binary or as text. */
enum leak addresses_differ(const struct output *a, const struct output *b, u64 offset);

static inline bool is_text(int byte)
{
	return (byte >= ' ' && byte <= '~') || byte == '\n' || byte == '\r' || byte == '\t';
}

static inline bool has_crashed(const struct testimony *testimony)
{
	return testimony->row == &rows[ROW_fault];
}

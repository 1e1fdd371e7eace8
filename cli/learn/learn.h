/* The parts of "dmvx policy learn". For cli/learn/. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "policy/policy.h"

/* Fewer calls than this are taken for start-up, whatever their share of a short run. */
#define HOT_CALLS 100

/* What one run has shown. */
struct lesson {
	json_t *observation; /* What dmvx-run --observe wrote. */
	json_t *divergence;  /* The first, or NULL. */
	json_t *exit;
	bool lost; /* The follower was. */
};

/* The text to be written, and the policy that results from it. */
struct draft {
	struct policy policy;
	const char *earlier; /* The text that it will follow; NULL if there is none. */
	const char *section;
	FILE *out;
	char *text;
	size_t size;
};

/* What to run, and how. */
struct course {
	char **program;
	char *policy;	     /* To run under, or NULL. */
	char **link_options; /* For dmvx-run. NULL ends them. */
	bool keeps_stdout;
};

/* run.c. Returns once every process of the run has ended; false after saying why. */
bool learn_run(const struct course *course, const char *folder);

/* lesson.c. The folder is private, and holds the run's log and observation. */
char *lesson_make_folder(void);
char *lesson_log(const char *folder);
char *lesson_observation(const char *folder);
bool lesson_read(struct lesson *lesson, const char *folder);
void lesson_release(struct lesson *lesson, const char *folder);

/* draft.c. Comments are escaped and wrapped. The caller fills in "policy" and "earlier". */
void draft_open(struct draft *draft);
void draft_close(struct draft *draft);
void draft_comment(struct draft *draft, const char *format, ...) PRINTF_LIKE(2);

/* A comment that stands alone, unless the earlier text has it already. */
void draft_note(struct draft *draft, const char *format, ...) PRINTF_LIKE(2);

bool draft_can_hold_path(const char *path);

/* False, with nothing written, unless the policy would read back exactly that value. */
bool draft_set(struct draft *draft, const char *section, const char *name, const char *value,
	       const char *reason, const char *price);

/* trees.c. Returns how many of the run's opens the policy's local trees now hold. */
u64 learn_trees(struct draft *draft, const struct lesson *lesson);

/* level.c */
void learn_level(struct draft *draft, const struct lesson *lesson, u64 local_opens);

/* difference.c. False if the variants differed and no setting was added for it. */
bool learn_difference(struct draft *draft, const struct lesson *lesson);

/* file.c. Each returns false after saying why. A failure leaves the file as it was. */
bool learn_file_check(const char *path, bool merge);
bool learn_file_load(const char *path, struct policy *policy, char **text);
bool learn_file_write(const char *path, bool merge, const char *text);

/* How a file anywhere can include that policy, for the caller to free. NULL after saying why. */
char *learn_file_includable(const char *name);

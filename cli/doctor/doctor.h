/* The checks of dmvx doctor. Each prints its findings. For cli/doctor/. */
#pragma once

#include "connector/link/link.h"

#define DOCTOR_TIMEOUT_MS 10000

enum finding {
	FINDING_OK,
	FINDING_WARNING,
	FINDING_UNCHECKED,
	FINDING_FAILED,
};

/* Strings are NULL where they were not given. */
struct patient {
	const char *follower, *key_file, *program;
};

/* Prints one escaped line. Returns false for a failure. */
bool doctor_say(enum finding finding, const char *check, const char *format, ...) PRINTF_LIKE(3);

/* Each returns false if it found that dmvx-run cannot work. */
bool doctor_check_host(void);
bool doctor_check_trial(void);

/* dmvx-run does without these two unless it is told otherwise, so they only warn. */
void doctor_check_module(void);
bool doctor_check_rdma(void); /* Whether this host can use it. */

/* Moves the link to RDMA, after which this process must not fork. */
void doctor_try_rdma(struct link *link);

/*
 * Gives the program's path, for the caller to free, or NULL after a failure. The obstacle says why
 * it could not be loaded without running it, and is otherwise NULL.
 */
char *doctor_check_program(const char *name, const char **obstacle);

/* Loads the program on both hosts, and runs none of its code. */
void doctor_check_builds(const struct patient *patient, const char *path);

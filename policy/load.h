/* Reads a policy from files and settings. For cli/. */
#pragma once

#include "policy/policy.h"

#define POLICY_SIZE_MIB 1
#define POLICY_SIZE_MAX (POLICY_SIZE_MIB * MIB)
#define POLICY_LINE_MAX (64 * KIB)
#define POLICY_FILES_MAX 32

struct policy_errors {
	unsigned count;
	struct error first;
	void (*each)(const char *text); /* If NULL, reading stops at the first error. */
};

void policy_defaults(struct policy *policy);

/* Applies a file, or the shipped policy of that name, on top of what the policy holds. */
bool policy_load(struct policy *policy, const char *name, struct policy_errors *errors);

/* Applies one "SECTION.KEY=VALUE". */
bool policy_set(struct policy *policy, const char *setting, struct policy_errors *errors);

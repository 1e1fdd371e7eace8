/* The parts of "dmvx policy". */
#pragma once

#include "policy/names.h"
#include "policy/policy.h"

/* Says on standard error what the policy of that name gives up. Returns the number of warnings. */
unsigned policy_warn(const struct policy *policy, const char *name);

/* Prints how the policy treats those rows. */
void policy_explain(const struct policy *policy, struct row_span span);

/* "dmvx policy learn". argv[0] is "learn", and it returns the exit status. */
int policy_learn(int argc, char **argv);

/* Prints every setting, with its default, its meaning and its values. */
void policy_describe_settings(void);

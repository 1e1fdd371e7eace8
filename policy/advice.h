/* Which shipped policy is meant for a program. For monitor/. */
#pragma once

/*
 * Its name, for the caller to free. NULL if there is none, or if the policy that was chosen (NULL
 * for the default) is that one, or is a file and so may include it.
 */
char *shipped_advice(const char *program, const char *chosen);

/* Writes a policy as text. policy/load.c reads it back. */
#include <stdio.h>

#include "policy/values.h"

/* One item to a line, so that no list can outgrow the limit on lines. */
static void write_setting(const struct key *key, const char *text, void *out)
{
	fprintf(out, "%s = %s\n", key->name, text);
}

char *policy_to_text(const struct policy *policy)
{
	char *text = NULL;
	size_t size;
	FILE *out = must(open_memstream(&text, &size));

	for (const struct key *key = keys; key->name; key++) {
		if (key_starts_section(key))
			fprintf(out, "[%s]\n", key->section);
		/* A list's items are added to its default ones, and only this list has any. */
		if (key->field == offsetof(struct policy, same_data_programs))
			fprintf(out, "%s =\n", key->name);
		value_each(policy, key, write_setting, out);
	}
	bool failed = ferror(out);

	return must(fclose(out) || failed ? NULL : text);
}

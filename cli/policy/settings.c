/*
 * dmvx policy settings: describes each key of the parser's table. The manual page and the shell's
 * completion are made from this output, so both depend on its layout.
 */
#include <stdio.h>

#include "cli/policy/policy.h"
#include "policy/load.h"
#include "policy/values.h"

static void print_word(const struct key *key, const char *text, void *count)
{
	(void)key;
	printf("%s %s", (*(unsigned *)count)++ ? "," : "", text);
}

static void print_values(const struct key *key)
{
	unsigned count = 0;

	if (!key_word(key, 0)) {
		printf("  Takes %s.\n", key_takes(key));
		return;
	}
	printf("  One of:");
	while (key_word(key, count))
		print_word(key, key_word(key, count), &count);
	puts(".");
}

void policy_describe_settings(void)
{
	static struct policy defaults;

	policy_defaults(&defaults);
	for (const struct key *key = keys; key->name; key++) {
		unsigned count = 0, index = 0;

		printf("%s%s.%s =", key == keys ? "" : "\n", key->section, key->name);
		value_each(&defaults, key, print_word, &count);
		printf("\n  %s\n", key->help);
		print_values(key);
		for (const char *word; (word = key_word(key, index++));)
			if (key_risk(key, word))
				printf("  With %s, %s.\n", word, key_risk(key, word));
		if (key->risk && key_is_list(key))
			printf("  The risk: %s.\n", key->risk);
	}
}

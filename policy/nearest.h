/* Finds the valid word nearest to a mistyped one. For policy/ and cli/. */
#pragma once

#include "base/error.h"

#define WORD_MAX 64

/* Start with { .typed = word }, then offer every valid word. */
struct nearest {
	const char *typed;
	char best[WORD_MAX];
	size_t distance;
	char offered[256]; /* As many of the words as fit, with commas between them. */
};

void nearest_offer(struct nearest *nearest, const char *word);

/* Whether the best word is near enough to be what was meant. */
bool nearest_is_close(const struct nearest *nearest);

/* Fails with 'unknown WHAT "typed"', then the best word if it is close, or else all of them. */
bool nearest_fail(const struct nearest *nearest, const char *what, struct error *error);

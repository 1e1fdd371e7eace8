/* Loops that spend their time in libc, which leaves other numbers behind in each variant. */
#include <regex.h>
#include <stdlib.h>

#include "tests/programs/turns/stopping.h"

static uint64_t print_and_free(void)
{
	uint64_t count = 0;

	for (; !stop; count++) {
		char *text;

		CHECK(asprintf(&text, "%lu", count) > 0 && strtoul(text, NULL, 10) == count);
		free(text);
	}
	return count;
}

CASE(loop_through_library, .needs = needs_landmarks)
{
	until_stopped(print_and_free);
}

static int compare_numbers(const void *one, const void *other)
{
	return *(const int *)one - *(const int *)other;
}

/* The sort is recursive, and its short inner loop looks as if it polled its arguments. */
static uint64_t sort(void)
{
	int numbers[200];
	uint64_t count = 0;

	for (; !stop; count++) {
		for (size_t i = 0; i < LENGTH(numbers); i++)
			numbers[i] = (int)((count * 7 + i * 7919) % 1009);
		qsort(numbers, LENGTH(numbers), sizeof(*numbers), compare_numbers);
	}
	return count;
}

CASE(loop_of_sorts, .needs = needs_landmarks)
{
	until_stopped(sort);
}

static uint64_t match(void)
{
	regmatch_t parts[3];
	regex_t pattern;
	uint64_t count = 0;

	CHECK(!regcomp(&pattern, "([a-z]+)=([0-9]+)", REG_EXTENDED));
	for (; !stop; count++)
		CHECK(!regexec(&pattern, "set length=12 now", LENGTH(parts), parts, 0));
	regfree(&pattern);
	return count;
}

CASE(loop_of_matches, .needs = needs_landmarks)
{
	until_stopped(match);
}

/* The digits on the stack change faster than the count does, but come back. */
static uint64_t print_fractions(void)
{
	uint64_t count = 0;
	char text[64];

	for (; !stop; count++) {
		snprintf(text, sizeof(text), "%g", (double)count * 0.37);
		CHECK(strtod(text, NULL) >= 0);
	}
	return count;
}

CASE(loop_of_fractions, .needs = needs_landmarks)
{
	until_stopped(print_fractions);
}

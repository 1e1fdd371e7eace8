#include "policy/nearest.h"

#include <ctype.h>
#include <stdio.h>
#include <string.h>

static bool alike(char a, char b)
{
	return tolower((u8)a) == tolower((u8)b);
}

/* Insertions, deletions, changes and swaps of neighbours. Looks at WORD_MAX bytes at most. */
static size_t edit_distance(const char *a, const char *b)
{
	size_t height = strnlen(a, WORD_MAX), width = strnlen(b, WORD_MAX);
	u8 cost[WORD_MAX + 1][WORD_MAX + 1];

	for (size_t i = 0; i <= height; i++) {
		for (size_t j = 0; j <= width; j++) {
			u64 least = i + j;

			if (i && j)
				least = smaller(smaller(cost[i - 1][j], cost[i][j - 1]) + 1,
						cost[i - 1][j - 1] + !alike(a[i - 1], b[j - 1]));
			if (i > 1 && j > 1 && alike(a[i - 1], b[j - 2]) &&
			    alike(a[i - 2], b[j - 1]))
				least = smaller(least, cost[i - 2][j - 2] + 1U);
			cost[i][j] = (u8)least;
		}
	}
	return cost[height][width];
}

void nearest_offer(struct nearest *nearest, const char *word)
{
	size_t distance = edit_distance(nearest->typed, word);
	size_t used = strlen(nearest->offered);

	snprintf(nearest->offered + used, sizeof(nearest->offered) - used, "%s%s", used ? ", " : "",
		 word);
	if (nearest->best[0] && distance >= nearest->distance)
		return;
	snprintf(nearest->best, sizeof(nearest->best), "%s", word);
	nearest->distance = distance;
}

bool nearest_is_close(const struct nearest *nearest)
{
	return nearest->best[0] && nearest->distance <= (strlen(nearest->best) + 2) / 3;
}

bool nearest_fail(const struct nearest *nearest, const char *what, struct error *error)
{
	if (nearest_is_close(nearest))
		return fail(error, "unknown %s \"%.80s\"; did you mean \"%s\"?", what,
			    nearest->typed, nearest->best);
	return fail(error, "unknown %s \"%.80s\"; expected: %s", what, nearest->typed,
		    nearest->offered);
}

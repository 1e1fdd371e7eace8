/* The runs on this host, as their monitors describe them. For cli/status/ and cli/exporter/. */
#pragma once

#include <jansson.h>
#include <stdio.h>

#include "base/types.h"

/*
 * Fills the array with the caller's runs, or for root everyone's: with a name or an id, only those
 * that have it. False, after saying why, if one could not be asked. Any user can pose as a monitor,
 * so only "run" and "uid" are sure to be there, and all text must be escaped.
 */
bool status_collect(json_t *runs, const char *name);

/* The present state of one of those runs. NULL if it has ended or cannot be asked. */
json_t *status_refresh(const json_t *run);

/* Has one of those runs do something, or says why it did not. */
bool status_request(const json_t *run, const char *request);

void status_print_table(const json_t *runs);
void status_write_metrics(FILE *out, const json_t *runs);

static inline size_t status_live_followers(const json_t *run)
{
	const json_t *followers = json_object_get(run, "followers");
	size_t live = 0;

	for (size_t i = 0; i < json_array_size(followers); i++)
		live += json_is_true(json_object_get(json_array_get(followers, i), "live"));
	return live;
}

/* Finds policy files, shipped or not, and fetches their text. For policy/ and cli/. */
#pragma once

#include <sys/stat.h>

#include "base/error.h"

struct source {
	char *path;
	char *text;
	struct stat status;
};

/*
 * A shipped policy's name, or else a file, which is relative to the file "beside" unless that is
 * NULL. Release the source whatever the result.
 */
bool source_read(struct source *source, const char *name, const char *beside, struct error *error);
void source_release(struct source *source);

/* Calls back with the name of each shipped policy, in order. */
void source_each_shipped(void (*visit)(const char *name, void *context), void *context);

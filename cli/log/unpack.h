/* Opens a log that logrotate may have compressed. For cli/log/. */
#pragma once

#include <stdio.h>

#include "base/error.h"

/*
 * Reads a gzip file as the text inside it, and any other file as it is. When reading fails because
 * the compressed data is bad, "damage" says how, so it must outlive the stream.
 */
FILE *unpack_open(const char *path, struct error *damage);

/* The command that unpacks a file which starts with these bytes, or NULL if none is known. */
const char *unpack_command(const char *start, size_t size);

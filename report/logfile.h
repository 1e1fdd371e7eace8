/* The log as a file: where it is, and how a line gets into it. For report/ and cli/. */
#pragma once

#include "base/error.h"

/* The default log's path, for the caller to free, or NULL if the environment names no place. */
char *logfile_default(void);

/*
 * Creates the file, or with NULL the default one and its folders, and checks that it takes
 * appends. Returns its absolute path, for the caller to free.
 */
char *logfile_prepare(const char *file, struct error *error);

/*
 * Returns a new file that has no name, and can never be given one. It lies in the state directory,
 * or beside the log if there is none that can be written.
 */
int logfile_open_unnamed(const char *log, struct error *error);

/*
 * Appends the text and a newline in one write, which never waits for a reader. Returns false with
 * errno set unless all was written. "torn" carries over whether a pipe was left in mid-line.
 */
bool logfile_append(const char *path, const char *text, bool *torn);

/* One write that a limit on file sizes can fail but not make fatal. */
bool write_whole(int fd, const char *text);

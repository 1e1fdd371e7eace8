/* Writes a run's events: to the log, and for alarms to the operator. For monitor/ and cli/. */
#pragma once

#include <jansson.h>
#include <sys/types.h>

#include "base/error.h"

#define LOG_VERSION 1
#define LOG_NOTICES_MAX 100

struct log;

/*
 * Checks that events can be appended to the file, or with NULL to the default one. It holds no
 * descriptor between events. The command, if any, is run for each alarm.
 */
struct log *log_open(const char *file, const char *run, const char *name, const char *on_event,
		     struct error *error);

/* Appends one event, and releases the fields. A NULL log takes none. */
void log_event(struct log *log, const char *event, json_t *fields);

/* A "notice" event with that "message". One that the run has already logged is not repeated. */
void log_notice(struct log *log, const char *format, ...) PRINTF_LIKE(2);

/*
 * Logs an event that is an alarm. Its "summary" also goes as one line to the
 * descriptor (unless it is -1) and to syslog, and starts the command. It never waits for a reader.
 */
void log_alarm(struct log *log, const char *event, json_t *fields, int terminal);

/* The file's absolute path. */
const char *log_file_path(const struct log *log);

/* A JSON string from raw text, escaped. */
json_t *log_text(const char *raw);

/* The word as a shell needs it, since the operator will paste it into one. The caller frees it. */
char *shell_word(const char *word);

/* Frees the log. There is nothing to flush. */
void log_close(struct log *log);

/* The ways to print an event on standard output. Any field may be missing or of any type. */
#pragma once

#include <jansson.h>

#include "cli/log/reader.h"

/* What list_repeats() adds to the last of an alarm's repeats. */
#define REPEATS_KEY "(repeats)"

static inline bool event_has_report(const json_t *event)
{
	return field_is(event, "event", "divergence") || field_is(event, "event", "crash");
}

/* One line of a listing. */
void list_event(const json_t *event);

/* The same, but repeats of an alarm are only counted, until list_repeats() gives each one line. */
void list_grouped(json_t *event);
void list_repeats(void);

/* The id and summary of a divergence or a crash, for the caller to free. */
char *alarm_headline(const json_t *event);

/* A divergence or a crash in full, and some of their sections. */
void show_alarm(const json_t *event);
void show_inputs(const json_t *event);
void show_bytes(const json_t *event);
void show_backtraces(const json_t *variants);
void show_backtrace(const json_t *crash);

/* One line of JSON, with only the fields that are known to hold no program data. */
void export_redacted(const json_t *event);

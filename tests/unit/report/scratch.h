/* An empty working directory for each test, and reading back what was written there. */
#pragma once

#include <ftw.h>
#include <jansson.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "report/log.h"
#include "tests/unit/unit.h"

#define SCRATCH_TEST(test) cmocka_unit_test_setup_teardown(test, enter_scratch, leave_scratch)

static char scratch[64];

static inline int enter_scratch(void **state)
{
	(void)state;
	signal(SIGPIPE, SIG_IGN);
	unsetenv("LOGS_DIRECTORY");
	unsetenv("XDG_STATE_HOME");
	unsetenv("HOME");
	snprintf(scratch, sizeof(scratch), "/tmp/dmvx-report-XXXXXX");
	return mkdtemp(scratch) ? chdir(scratch) : -1;
}

static inline int remove_entry(const char *path, const struct stat *status, int type,
			       struct FTW *at)
{
	(void)status, (void)type, (void)at;
	return remove(path);
}

static inline int leave_scratch(void **state)
{
	(void)state;
	return nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

static inline struct log *open_log(const char *file, const char *command)
{
	struct error error = { 0 };
	struct log *log = log_open(file, "r1", "demo", command, &error);

	assert_string_equal(error.text, "");
	assert_non_null(log);
	return log;
}

/* Each line's JSON, or null for a line that is none. */
static inline json_t *lines_of(const char *path)
{
	FILE *file = must(fopen(path, "r"));
	json_t *lines = json_array();
	char *line = NULL;
	size_t room = 0;

	while (getline(&line, &room, file) > 0) {
		json_t *value = json_loads(line, 0, NULL);

		json_array_append_new(lines, value ? value : json_null());
	}
	free(line);
	fclose(file);
	return lines;
}

static inline size_t count_lines(const char *path)
{
	json_t *lines = lines_of(path);
	size_t count = json_array_size(lines);

	json_decref(lines);
	return count;
}

static inline void assert_logged(const char *path, size_t line, const char *key, const char *text)
{
	json_t *lines = lines_of(path);
	const char *value = json_string_value(json_object_get(json_array_get(lines, line), key));

	assert_string_equal(value ? value : "(missing)", text);
	json_decref(lines);
}

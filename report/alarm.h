/* The ways an alarm reaches the operator. None of them waits for a reader. For report/. */
#pragma once

#include "base/types.h"

/* Writes "COMMAND: text" as one line, if the descriptor has room for it now. */
void alarm_print(int terminal, const char *text);

void alarm_syslog(const char *text);

#define ALARM_COMMANDS_MAX 64

/* If the command fails, a line of these two texts with its status between them goes to that file.
 */
struct command_failure {
	char *log, *before, *after;
};

/*
 * Starts a shell command in a session of its own, with the event on its standard input. It runs in
 * the directory if that still exists. Returns 0 or an error number: EBUSY if too many still run.
 */
int alarm_command(const char *command, const char *directory, const char *event,
		  const struct command_failure *if_failed);

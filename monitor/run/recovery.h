/* The answers to a divergence under failure.on-divergence = recover. For decide.c and the start. */
#pragma once

#include <jansson.h>

#include "monitor/tasks/failure.h"

/* Takes the keeper's channel out of the letter that waits in this one. */
void recovery_meet_keeper(int channel);
void recovery_start(void);

/* Marks the moment that the time a recovery takes is counted from. */
void recovery_note_alarm(void);

/*
 * The run is about to end with that status. If the policy says so, and what a client sent may be
 * the cause, the keeper takes the listeners now, and will start the program again.
 */
void recovery_before_ending(const struct failure *failure, int status);

/* Keeps what the keeper needs of a divergence's event. */
void recovery_note_report(const json_t *fields);

/* The divergence that was last reported has been answered by killing one process. */
void recovery_after_kill(void);

/* An output could not be opened. True, after a notice, if that must not keep a restart from
 * serving. */
bool recovery_does_without(const struct error *error);

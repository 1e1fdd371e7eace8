/* What a follower's sanitizer has found: its text, and the faulty line. For monitor/ and report/.
 */
#pragma once

#include <jansson.h>

#include "report/backtrace.h"

/* How much of the text is kept. */
#define FINDING_MAX (16 * KIB)

/* How the runtime is told to print a frame. Its own symbolizer would need files and a process. */
#define FINDING_FRAME_FORMAT "    #%n %p"

/* Whether that function works for the runtime itself, and not on the program's behalf. */
bool sanitizer_owns_function(const char *name);

/* Drops the runtime's frames from the top of the backtrace, which leaves the faulty line first. */
void finding_trim_backtrace(Dmvx__Side *side);

/* The text with a function and a line for each frame in that task, made with malloc. */
char *finding_symbolise(const char *text, pid_t tid);

/* The text as a list of escaped lines. */
json_t *finding_lines(const char *text);

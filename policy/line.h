/* Takes one line of INI apart, with inih. For policy/. */
#pragma once

#include "base/error.h"

/* A heading has a section, a setting has a name and a value, and a blank line has neither. */
struct line {
	char *section;
	char *name, *value;
};

/* The text has no line break. Release the line whatever the result. */
bool line_parse(struct line *line, const char *text, size_t size, struct error *error);
void line_release(struct line *line);

/* Cuts the blanks off both ends, in place. */
char *line_trim(char *text);

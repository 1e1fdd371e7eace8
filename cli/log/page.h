/* Lays text out on standard output, 100 columns wide. It must be escaped. For cli/log/. */
#pragma once

#include "base/types.h"

#define PAGE_SIDES 2
#define PAGE_LABEL_WIDTH 12

enum ink {
	INK_PLAIN,
	INK_STRONG,
	INK_FAINT,
	INK_ALARM,
};

/* Decides whether inks show. Call it first. */
void page_begin(void);

void page_print(enum ink ink, const char *format, ...) PRINTF_LIKE(2);

/* Starts a section, after an empty line. */
void page_heading(const char *title);

/* A label and its text, wrapped. Prints nothing if the text is empty. */
void page_paragraph(const char *label, const char *text, enum ink ink);

/* The same, never wrapped, for what is to be pasted. */
void page_line(const char *label, const char *text, enum ink ink);

/* The same with a text for each side. INK_ALARM also marks the row in the margin. */
void page_columns(const char *label, char *const texts[PAGE_SIDES], enum ink ink);

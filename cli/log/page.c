#include "cli/log/page.h"

#include <locale.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
#include <wchar.h>

#define PAGE_WIDTH 100
#define MARGIN 2
#define GAP 2
#define TEXT_WIDTH (PAGE_WIDTH - MARGIN - PAGE_LABEL_WIDTH)
#define COLUMN_WIDTH ((TEXT_WIDTH - GAP) / PAGE_SIDES)

static const char *const ink_codes[] = {
	[INK_STRONG] = "\033[1m",
	[INK_FAINT] = "\033[2m",
	[INK_ALARM] = "\033[1;31m",
};

static bool in_colour;

void page_begin(void)
{
	const char *refusal = getenv("NO_COLOR"), *terminal = getenv("TERM");

	in_colour = isatty(STDOUT_FILENO) && !(refusal && *refusal) &&
		    !(terminal && strcmp(terminal, "dumb") == 0);
	/* Logs are UTF-8 whatever the user's locale, and widths must be measured to match. */
	setlocale(LC_CTYPE, "C.UTF-8");
}

void page_print(enum ink ink, const char *format, ...)
{
	bool inked = in_colour && ink != INK_PLAIN;
	va_list arguments;

	if (inked)
		fputs(ink_codes[ink], stdout);
	va_start(arguments, format);
	vprintf(format, arguments);
	va_end(arguments);
	if (inked)
		fputs("\033[0m", stdout);
}

void page_heading(const char *title)
{
	page_print(INK_STRONG, "\n%s", title);
	putchar('\n');
}

struct span {
	int bytes, columns;
};

/* What fits of the text: whole words, unless that would leave most of the line empty. */
static struct span fit(const char *text, int room)
{
	struct span all = { 0 }, words = { 0 };

	while (text[all.bytes]) {
		wchar_t c = '?';
		int bytes = mbtowc(&c, text + all.bytes, MB_CUR_MAX);
		int columns = abs(wcwidth(c));

		if (c == ' ')
			words = all;
		if (all.columns + columns > room)
			return words.columns > room / 3 ? words : all;
		all.bytes += bytes > 0 ? bytes : 1;
		all.columns += columns;
	}
	return all;
}

/* Prints one line's worth and moves past it. Returns the columns used. */
static int print_part(const char **text, int room, enum ink ink)
{
	struct span part = fit(*text, room);

	page_print(ink, "%.*s", part.bytes, *text);
	*text += part.bytes;
	*text += **text == ' ';
	return part.columns;
}

static void print_label(const char *label, bool marked)
{
	page_print(marked ? INK_ALARM : INK_FAINT, "%-*s%-*s", MARGIN, marked ? ">" : "",
		   PAGE_LABEL_WIDTH, label);
}

void page_paragraph(const char *label, const char *text, enum ink ink)
{
	for (; *text; label = "") {
		print_label(label, false);
		print_part(&text, TEXT_WIDTH, ink);
		putchar('\n');
	}
}

void page_line(const char *label, const char *text, enum ink ink)
{
	print_label(label, false);
	page_print(ink, "%s", text);
	putchar('\n');
}

void page_columns(const char *label, char *const texts[PAGE_SIDES], enum ink ink)
{
	for (const char *left = texts[0], *right = texts[1]; *left || *right; label = "") {
		print_label(label, ink == INK_ALARM);
		int used = print_part(&left, COLUMN_WIDTH, ink);

		if (*right) {
			printf("%*s", COLUMN_WIDTH + GAP - used, "");
			print_part(&right, COLUMN_WIDTH, ink);
		}
		putchar('\n');
	}
}

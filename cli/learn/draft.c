/* The text of a learned policy. Nothing that came from the program reaches it unchecked. */
#include <stdarg.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "cli/learn/learn.h"
#include "policy/load.h"
#include "policy/values.h"

#define COMMENT_WIDTH 98

void draft_open(struct draft *draft)
{
	draft->section = "";
	draft->out = must(open_memstream(&draft->text, &draft->size));
}

void draft_close(struct draft *draft)
{
	bool failed = ferror(draft->out);

	must(fclose(draft->out) || failed ? NULL : draft->text);
}

/* As many whole words as fit on a line, and at least one. */
static size_t line_length(const char *text)
{
	if (strlen(text) <= COMMENT_WIDTH)
		return strlen(text);
	const char *blank = memrchr(text, ' ', COMMENT_WIDTH + 1);

	return blank ? (size_t)(blank - text) : strcspn(text, " ");
}

static char *comment_text(const char *format, va_list arguments)
{
	static struct draft lines;
	AUTO_FREE char *raw = text_from(format, arguments);
	AUTO_FREE char *inert = escape(raw, strlen(raw));

	draft_open(&lines);
	for (const char *rest = inert; *rest; rest += strspn(rest, " ")) {
		size_t length = line_length(rest);

		fprintf(lines.out, "# %.*s\n", (int)length, rest);
		rest += length;
	}
	draft_close(&lines);
	return lines.text;
}

void draft_comment(struct draft *draft, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = comment_text(format, arguments);
	va_end(arguments);
	fputs(text, draft->out);
}

void draft_note(struct draft *draft, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	AUTO_FREE char *text = comment_text(format, arguments);
	va_end(arguments);
	if (!draft->earlier || !strstr(draft->earlier, text))
		fprintf(draft->out, "\n%s", text);
}

struct echo {
	const char *value;
	unsigned same, other;
};

static void compare_value(const struct key *key, const char *text, void *context)
{
	struct echo *echo = context;

	(void)key;
	++*(strcmp(text, echo->value) ? &echo->other : &echo->same);
}

/*
 * The parser is the judge, so a comma, a final blank or a comment sign in a path cannot make it
 * another one. Paths arrive escaped, and one with an escape is not the file's real name.
 */
static bool reads_back(const char *section, const char *name, const char *value)
{
	static struct policy alone;
	struct error error;
	const struct key *key = keys_find(section, name, &error);
	/* A list is emptied first, since it may hold something by default. */
	AUTO_FREE char *text = text_format("[%s]\n%s = %s\n%s = %s\n", section, name,
					   key_is_list(key) ? "" : value, name, value);
	struct echo echo = { .value = value };

	if (strstr(value, "\\x") || !policy_from_text(&alone, text, &error))
		return false;
	value_each(&alone, key, compare_value, &echo);
	return echo.same == 1 && !echo.other;
}

bool draft_can_hold_path(const char *path)
{
	return reads_back("files", "local", path);
}

bool draft_set(struct draft *draft, const char *section, const char *name, const char *value,
	       const char *reason, const char *price)
{
	AUTO_FREE char *setting = text_format("%s.%s=%s", section, name, value);
	struct policy_errors errors = { 0 };

	if (!reads_back(section, name, value) || !policy_set(&draft->policy, setting, &errors))
		return false;
	fputc('\n', draft->out);
	if (strcmp(draft->section, section) != 0)
		fprintf(draft->out, "[%s]\n", section);
	draft->section = section;
	draft_comment(draft, "%s", reason);
	draft_comment(draft, "Gives up: %s.", price);
	fprintf(draft->out, "%s = %s\n", name, value);
	return true;
}

/*
 * inih tells of a file's first bad line only, and of a section only with its first key. So it is
 * given one line at a time, followed by a setting without a name that brings out the section.
 */
#include "policy/line.h"

#include <ini.h>
#include <string.h>

#include "base/cleanup.h"
#include "policy/load.h"

#define BLANKS " \t\r"
#define COMMENTS "#;"
#define PROBE "\n="

struct findings {
	struct line *line;
	unsigned settings;
};

/* Debian's build makes these switches variables. By default it splits and joins lines silently. */
static void configure_inih(void)
{
	ini_allow_multiline = false;
	ini_inline_comment_prefixes = COMMENTS;
	ini_use_stack = false;
	ini_max_line = ini_initial_alloc = POLICY_LINE_MAX + sizeof("\r\n");
}

static int on_setting(void *context, const char *section, const char *name, const char *value)
{
	struct findings *found = context;

	if (found->settings++)
		return true;
	if (*section)
		found->line->section = must(strdup(section));
	if (*name) {
		found->line->name = must(strdup(name));
		found->line->value = must(strdup(value));
	}
	return true;
}

/* inih drops whatever follows a heading, even a setting. */
static bool check_heading(const char *text, struct error *error)
{
	const char *rest = strchr(text, ']') + 1;

	rest += strspn(rest, BLANKS);
	if (*rest && *rest != '\n' && !strchr(COMMENTS, *rest))
		return fail(error, "text follows the section's name; put it on a line of its own");
	return true;
}

bool line_parse(struct line *line, const char *text, size_t size, struct error *error)
{
	struct findings found = { .line = line };

	*line = (struct line){ 0 };
	if (size > POLICY_LINE_MAX)
		return fail(error, "the line is longer than the limit of %lu KiB; repeat the key",
			    POLICY_LINE_MAX / KIB);
	AUTO_FREE char *probed = text_format("%.*s" PROBE, (int)size, text);

	configure_inih();
	if (ini_parse_string(probed, on_setting, &found) || (found.settings > 1 && !line->name))
		return fail(error, "expected \"[section]\" or \"key = value\", not \"%.*s\"",
			    (int)smaller(size, 80), text);
	if (!line->section && !line->name && probed[strspn(probed, BLANKS)] == '[')
		return fail(error, "the section has no name");
	return !line->section || check_heading(probed, error);
}

void line_release(struct line *line)
{
	free(line->section);
	free(line->name);
	free(line->value);
}

char *line_trim(char *text)
{
	text += strspn(text, BLANKS);
	for (char *end = text + strlen(text); end > text && strchr(BLANKS, end[-1]);)
		*--end = '\0';
	return text;
}

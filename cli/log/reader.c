#include "cli/log/reader.h"

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "base/escape.h"
#include "cli/log/unpack.h"

/* Twice what a divergence with all of its data can take. */
#define EVENT_SIZE_MAX (16 * MIB)

/* Stores what fits, and counts all. False at the end of the file. */
static bool read_line(FILE *file, char *line, size_t *size)
{
	int c;

	for (*size = 0; (c = getc_unlocked(file)) != EOF && c != '\n'; ++*size) {
		if (*size < EVENT_SIZE_MAX)
			line[*size] = (char)c;
	}
	return c != EOF || *size;
}

static bool visit_line(const char *line, size_t size, event_visitor *visit, void *context)
{
	json_t *event =
		size <= EVENT_SIZE_MAX ? json_loadb(line, size, JSON_ALLOW_NUL, NULL) : NULL;
	bool is_event = json_is_string(json_object_get(event, "event"));

	if (is_event)
		visit(event, context);
	json_decref(event);
	return is_event;
}

struct tally {
	size_t events, skipped, first_skipped;
	const char *unpacker; /* Set if the file is compressed in a way that is not read here. */
};

static struct tally visit_lines(FILE *file, event_visitor *visit, void *context)
{
	static char line[EVENT_SIZE_MAX];
	struct tally tally = { 0 };
	size_t size;

	for (size_t number = 1; !ferror(stdout) && read_line(file, line, &size); number++) {
		if (ferror(file) || (number == 1 && (tally.unpacker = unpack_command(line, size))))
			break;
		if (size && visit_line(line, size, visit, context))
			tally.events++;
		else if (size && !tally.skipped++)
			tally.first_skipped = number;
	}
	return tally;
}

static void warn_of_skipped(const char *path, struct tally tally)
{
	if (tally.skipped == 1)
		complain("%s:%zu: skipped a line that is torn or not an event", path,
			 tally.first_skipped);
	else if (tally.skipped)
		complain("%s:%zu: skipped this and %zu more lines that are torn or not events",
			 path, tally.first_skipped, tally.skipped - 1);
}

static bool read_events(const char *path, event_visitor *visit, void *context, struct error *error)
{
	AUTO_FCLOSE FILE *file = unpack_open(path, error);

	if (!file)
		return fail(error, "%m");
	struct tally tally = visit_lines(file, visit, context);

	if (ferror(file))
		return *error->text ? false : fail(error, "%m");
	if (tally.unpacker)
		return fail(error,
			    "it is compressed, and only gzip files are unpacked; "
			    "pipe it through %s into dmvx log /dev/stdin",
			    tally.unpacker);
	if (tally.skipped && !tally.events)
		return fail(error, "none of its lines is an event; give a file that --log named");
	warn_of_skipped(path, tally);
	return true;
}

bool events_read(const char *path, event_visitor *visit, void *context)
{
	struct error error = { "" };

	if (read_events(path, visit, context, &error))
		return true;
	complain("cannot read the log %s: %s", path, error.text);
	return false;
}

void event_print_json(const json_t *event)
{
	json_dumpf(event, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
	putchar('\n');
}

char *value_text(const json_t *value)
{
	if (!value || json_is_null(value))
		return must(strdup(""));
	if (json_is_string(value))
		return escape(json_string_value(value), json_string_length(value));
	AUTO_FREE char *raw = must(json_dumps(value, JSON_ENCODE_ANY));

	return escape(raw, strlen(raw));
}

char *field_text(const json_t *object, const char *key)
{
	return value_text(json_object_get(object, key));
}

u64 field_count(const json_t *object, const char *key)
{
	json_int_t count = json_integer_value(json_object_get(object, key));

	return count < 0 ? 0 : (u64)count;
}

bool field_is(const json_t *object, const char *key, const char *text)
{
	const char *value = json_string_value(json_object_get(object, key));

	return value && strcmp(value, text) == 0;
}

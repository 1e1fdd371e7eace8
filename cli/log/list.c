#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"

static void print_field(const char *before, const json_t *object, const char *key)
{
	AUTO_FREE char *text = field_text(object, key);

	if (*text)
		printf("%s%s", before, text);
}

static void describe_start(const json_t *event)
{
	const json_t *followers = json_object_get(event, "followers");

	print_field(" ", event, "program");
	print_field(", pid ", event, "pid");
	for (size_t i = 0; i < json_array_size(followers); i++) {
		AUTO_FREE char *follower = value_text(json_array_get(followers, i));

		printf("%s%s", i ? " and " : ", followed by ", follower);
	}
}

char *alarm_headline(const json_t *event)
{
	AUTO_FREE char *summary = field_text(event, "summary");
	AUTO_FREE char *id = field_text(event, "id");
	AUTO_FREE char *type = field_text(event, "event");
	AUTO_FREE char *prefix = text_format("%s: ", type);
	size_t size = strlen(prefix);

	return text_format("%s: %s", id, summary + (strncmp(summary, prefix, size) ? 0 : size));
}

static void describe(const json_t *event)
{
	if (field_is(event, "event", "start")) {
		describe_start(event);
	} else if (field_is(event, "event", "exit")) {
		print_field(" status ", event, "status");
		print_field(" signal ", event, "signal");
	} else if (event_has_report(event)) {
		AUTO_FREE char *headline = alarm_headline(event);

		printf(" %s", headline);
		print_field(" [", event, "kind");
		fputs(json_object_get(event, "kind") ? "]" : "", stdout);
		print_field(", client ", event, "client");
	} else {
		print_field(" ", event, "summary");
		print_field(" ", event, "message");
	}
}

void list_event(const json_t *event)
{
	AUTO_FREE char *time = field_text(event, "time");
	AUTO_FREE char *run = field_text(event, "run");
	AUTO_FREE char *name = field_text(event, "name");
	AUTO_FREE char *type = field_text(event, "event");
	bool alarm = event_has_report(event) || field_is(event, "event", "follower-lost");

	page_print(INK_FAINT, "%s %s", time, run);
	printf(" %-9s ", name);
	page_print(alarm ? INK_ALARM : INK_STRONG, "%-10s", type);
	print_field(" repeats: ", event, REPEATS_KEY);
	fputs(json_object_get(event, REPEATS_KEY) ? ", the last was" : "", stdout);
	describe(event);
	putchar('\n');
}

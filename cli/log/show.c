#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"
#include "report/log.h"

#define ERRNO_MAX 4095

static void show_field(const char *label, const json_t *object, const char *key)
{
	AUTO_FREE char *text = field_text(object, key);

	page_paragraph(label, text, INK_PLAIN);
}

static void show_effect(const json_t *event)
{
	const json_t *took_effect = json_object_get(event, "took_effect");

	if (json_is_true(took_effect))
		page_paragraph("effect", "The call took effect: the leader had already made it.",
			       INK_ALARM);
	else if (json_is_false(took_effect))
		page_paragraph("effect",
			       "The call did not take effect: the leader had not made it.",
			       INK_PLAIN);
}

static void show_overview(const json_t *event)
{
	AUTO_FREE char *headline = alarm_headline(event);
	AUTO_FREE char *name = field_text(event, "name");
	AUTO_FREE char *run = field_text(event, "run");
	AUTO_FREE char *program = text_format("%s, run %s", name, run);

	page_print(INK_ALARM, "%s %s", field_is(event, "event", "crash") ? "Crash" : "Divergence",
		   headline);
	fputs("\n\n", stdout);
	page_paragraph("program", program, INK_PLAIN);
	show_field("time", event, "time");
	show_field("kind", event, "kind");
	show_field("executable", event, "executable");
	show_field("pid", event, "pid");
	show_field("client", event, "client");
	show_field("detail", event, "detail");
	show_effect(event);
}

static void show_cause(const json_t *cause)
{
	AUTO_FREE char *setting = field_text(cause, "setting");
	AUTO_FREE char *word = shell_word(setting);
	AUTO_FREE char *advice = text_format("--set %s", word);

	if (!json_is_object(cause))
		return;
	page_heading("Likely cause");
	show_field("cause", cause, "code");
	show_field("", cause, "text");
	if (*setting)
		page_line("if benign", advice, INK_STRONG);
	else
		show_field("file", cause, "file");
}

static void show_shipped_policy(const json_t *event)
{
	AUTO_FREE char *name = field_text(event, "shipped_policy");
	AUTO_FREE char *advice = text_format(
		"dmvx has a policy for this program, which is not in use: try --policy %s", name);

	if (*name)
		page_paragraph("policy", advice, INK_STRONG);
}

static const json_t *side_field(const json_t *variants, size_t side, const char *key)
{
	return json_object_get(json_array_get(variants, side), key);
}

static void compare_field(const char *label, const json_t *variants, const char *key, enum ink ink)
{
	AUTO_FREE char *left = value_text(side_field(variants, 0, key));
	AUTO_FREE char *right = value_text(side_field(variants, 1, key));

	page_columns(label, (char *[]){ left, right }, ink);
}

static char *call_name(const json_t *variants, size_t side)
{
	const json_t *name = side_field(variants, side, "call_name");

	return name ? value_text(name) : must(strdup("(no call)"));
}

static void compare_arguments(const json_t *variants, json_int_t differing)
{
	const json_t *first = side_field(variants, 0, "arguments");
	const json_t *second = side_field(variants, 1, "arguments");

	for (size_t i = 0; i < larger(json_array_size(first), json_array_size(second)); i++) {
		AUTO_FREE char *label = text_format("argument %zu", i + 1);
		AUTO_FREE char *left = value_text(json_array_get(first, i));
		AUTO_FREE char *right = value_text(json_array_get(second, i));

		page_columns(label, (char *[]){ left, right },
			     (json_int_t)i + 1 == differing ? INK_ALARM : INK_PLAIN);
	}
}

static char *output_size(const json_t *variants, size_t side)
{
	AUTO_FREE char *size = field_text(side_field(variants, side, "data"), "size");

	return text_format("%s%s", size, *size ? " bytes" : "");
}

static void show_calls(const json_t *event, const json_t *variants)
{
	AUTO_FREE char *left = call_name(variants, 0);
	AUTO_FREE char *right = call_name(variants, 1);
	AUTO_FREE char *left_size = output_size(variants, 0);
	AUTO_FREE char *right_size = output_size(variants, 1);

	page_heading("Variants");
	compare_field("", variants, "role", INK_STRONG);
	compare_field("host", variants, "host", INK_PLAIN);
	compare_field("pid", variants, "pid", INK_PLAIN);
	compare_field("executable", variants, "executable", INK_PLAIN);
	page_columns("call", (char *[]){ left, right },
		     strcmp(left, right) ? INK_ALARM : INK_STRONG);
	compare_arguments(variants, json_integer_value(json_object_get(event, "argument")));
	compare_field("descriptor", variants, "descriptor", INK_PLAIN);
	page_columns("output", (char *[]){ left_size, right_size },
		     field_is(event, "kind", "data") ? INK_ALARM : INK_PLAIN);
}

static char *past_call(const json_t *call)
{
	AUTO_FREE char *text = field_text(call, "call");
	json_int_t result = json_integer_value(json_object_get(call, "result"));
	const char *error =
		result < 0 && result >= -ERRNO_MAX ? strerrorname_np((int)-result) : NULL;

	return error ? text_format("%s = -1 %s", text, error)
		     : text_format("%s = %" JSON_INTEGER_FORMAT, text, result);
}

static void show_history(const json_t *history)
{
	size_t count = json_array_size(history);

	if (count)
		page_heading("Last calls that matched");
	for (size_t i = 0; i < count; i++) {
		AUTO_FREE char *label = text_format("-%zu", count - i);
		AUTO_FREE char *text = past_call(json_array_get(history, i));

		page_paragraph(label, text, INK_PLAIN);
	}
}

static void show_finding(const json_t *lines)
{
	if (json_array_size(lines))
		page_heading("The sanitizer's report");
	for (size_t i = 0; i < json_array_size(lines); i++) {
		AUTO_FREE char *line = value_text(json_array_get(lines, i));

		page_print(INK_PLAIN, "  %s\n", line);
	}
}

static void show_divergence(const json_t *event)
{
	const json_t *variants = json_object_get(event, "variants");

	show_cause(json_object_get(event, "cause"));
	show_shipped_policy(event);
	show_finding(json_object_get(event, "finding"));
	show_calls(event, variants);
	show_bytes(event);
	show_backtraces(variants);
	show_history(json_object_get(event, "history"));
}

static void show_cores(const json_t *cores)
{
	if (json_array_size(cores))
		page_heading("Cores, for gdb");
	for (size_t i = 0; i < json_array_size(cores); i++) {
		AUTO_FREE char *path = value_text(json_array_get(cores, i));

		page_line("", path, INK_PLAIN);
	}
}

void show_alarm(const json_t *event)
{
	show_overview(event);
	if (field_is(event, "event", "crash"))
		show_backtrace(event);
	else
		show_divergence(event);
	show_inputs(event);
	show_cores(json_object_get(event, "cores"));
}

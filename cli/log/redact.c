/* Only what is listed here is copied, so a field that a later version adds cannot leak. */
#include <string.h>

#include "base/error.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"

/* A field is kept by a function, or as an object (or a list of them) with fields of its own. */
struct safe {
	const char *key;
	json_t *(*keep)(const json_t *value);
	const struct safe *fields;
};

static json_t *scalar(const json_t *value)
{
	return json_is_object(value) || json_is_array(value) ? NULL : json_deep_copy(value);
}

/* Folders name users and sites. */
static json_t *file_name(const json_t *value)
{
	return json_is_string(value) ? json_string(basename(json_string_value(value))) : NULL;
}

/* Without the path that it may hold. */
static json_t *plain_setting(const json_t *value)
{
	const char *text = json_string_value(value), *path = text ? strchr(text, '/') : NULL;

	return path ? json_sprintf("%.*sPATH", (int)(path - text), text) : scalar(value);
}

/* Numbers and flags pass. Strings, addresses and structures all have other characters. */
static json_t *plain_arguments(const json_t *arguments)
{
	static const char plain[] = "0123456789abcdefxABCDEFGHIJKLMNOPQRSTUVWXYZ_|-";
	json_t *kept = must(json_array());

	for (size_t i = 0; i < json_array_size(arguments); i++) {
		const char *text = json_string_value(json_array_get(arguments, i));

		json_array_append_new(
			kept,
			json_string(text && !text[strspn(text, plain)] ? text : "<redacted>"));
	}
	return kept;
}

#define KEEP(name, how)                      \
	{                                    \
		.key = (name), .keep = (how) \
	}
#define NEST(name, list)                        \
	{                                       \
		.key = (name), .fields = (list) \
	}

static const struct safe frame[] = {
	KEEP("function", scalar),
	KEEP("file", file_name),
	KEEP("line", scalar),
	KEEP("module", file_name),
	KEEP("build_id", scalar),
	KEEP("offset", scalar),
	{ 0 },
};

static const struct safe data[] = { KEEP("size", scalar), { 0 } };

static const struct safe variant[] = {
	KEEP("role", scalar),
	KEEP("pid", scalar),
	KEEP("executable", file_name),
	KEEP("call_name", scalar),
	KEEP("arguments", plain_arguments),
	NEST("data", data),
	NEST("backtrace", frame),
	NEST("site", frame),
	KEEP("backtrace_note", scalar),
	{ 0 },
};

static const struct safe cause[] = {
	KEEP("code", scalar),
	KEEP("text", scalar),
	KEEP("setting", plain_setting),
	{ 0 },
};

static const struct safe past_call[] = { KEEP("call", scalar), KEEP("result", scalar), { 0 } };

static const struct safe divergence[] = {
	KEEP("id", scalar),
	KEEP("kind", scalar),
	KEEP("summary", scalar),
	KEEP("took_effect", scalar),
	KEEP("argument", scalar),
	KEEP("offset", scalar),
	NEST("cause", cause),
	NEST("variants", variant),
	NEST("history", past_call),
	KEEP("shipped_policy", scalar),
	{ 0 },
};

static const struct safe crash[] = {
	KEEP("id", scalar),
	KEEP("summary", scalar),
	KEEP("signal", scalar),
	KEEP("pid", scalar),
	KEEP("executable", file_name),
	NEST("backtrace", frame),
	KEEP("unlogged", scalar),
	{ 0 },
};

static const struct safe start[] = {
	KEEP("program", file_name),
	KEEP("pid", scalar),
	KEEP("transport", scalar),
	KEEP("arbiter", scalar),
	{ 0 },
};

static const struct safe end[] = { KEEP("status", scalar), KEEP("signal", scalar), { 0 } };

static const struct safe every_event[] = {
	KEEP("version", scalar), KEEP("time", scalar),	  KEEP("run", scalar),
	KEEP("event", scalar),	 KEEP("name", file_name), { 0 },
};

static const struct safe events[] = {
	NEST("start", start),
	NEST("exit", end),
	NEST("divergence", divergence),
	NEST("crash", crash),
};

static json_t *keep_nested(const json_t *value, const struct safe *fields);

static json_t *keep_fields(json_t *kept, const json_t *object, const struct safe *fields)
{
	for (const struct safe *field = fields; field->key; field++) {
		const json_t *value = json_object_get(object, field->key);

		if (value)
			json_object_set_new(kept, field->key,
					    field->keep ? field->keep(value)
							: keep_nested(value, field->fields));
	}
	return kept;
}

static json_t *keep_nested(const json_t *value, const struct safe *fields)
{
	if (!json_is_array(value))
		return keep_fields(must(json_object()), value, fields);
	json_t *kept = must(json_array());

	for (size_t i = 0; i < json_array_size(value); i++)
		json_array_append_new(
			kept, keep_fields(must(json_object()), json_array_get(value, i), fields));
	return kept;
}

void export_redacted(const json_t *event)
{
	json_t *kept = keep_fields(must(json_object()), event, every_event);

	for (size_t i = 0; i < COUNT_OF(events); i++) {
		if (field_is(event, "event", events[i].key))
			keep_fields(kept, event, events[i].fields);
	}
	json_object_set_new(kept, "redacted", json_true());
	event_print_json(kept);
	json_decref(kept);
}

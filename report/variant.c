#include "report/variant.h"

#include <inttypes.h>
#include <string.h>

#include "base/cleanup.h"
#include "proto/print.h"
#include "report/backtrace.h"
#include "report/hex.h"
#include "report/log.h"
#include "report/site.h"

#define TEXT_MAX 1024
#define ARGUMENT_MAX (16 * KIB)
#define EXCERPT_ROW 16UL
#define EXCERPT_BEFORE (2 * EXCERPT_ROW)
#define EXCERPT_SIZE (6 * EXCERPT_ROW)

static json_t *bounded_text(const char *raw, size_t limit)
{
	AUTO_FREE char *cut = text_format("%.*s%s", (int)limit, raw,
					  strnlen(raw, limit + 1) > limit ? "..." : "");

	return log_text(cut);
}

void set_text(json_t *object, const char *key, const char *raw)
{
	if (raw)
		json_object_set_new(object, key, bounded_text(raw, TEXT_MAX));
}

static json_t *frame_fields(const Dmvx__Frame *frame)
{
	json_t *fields = must(json_object());

	set_text(fields, "function", frame->function);
	set_text(fields, "file", frame->file);
	if (frame->has_line)
		json_object_set_new(fields, "line", json_integer(frame->line));
	set_text(fields, "module", frame->module);
	set_text(fields, "build_id", frame->build_id);
	/* As text, because a wild address does not fit a JSON number. */
	if (frame->has_offset)
		json_object_set_new(fields, frame->module ? "offset" : "address",
				    json_sprintf("0x%" PRIx64, frame->offset));
	return fields;
}

void set_backtrace(json_t *fields, const Dmvx__Side *side, const Dmvx__Frame *site)
{
	json_t *frames = must(json_array());

	for (size_t i = 0; i < smaller(side->n_backtrace, BACKTRACE_MAX); i++)
		json_array_append_new(frames, frame_fields(side->backtrace[i]));
	json_object_set_new(fields, "backtrace", frames);
	if (site) {
		json_object_set_new(fields, "site", frame_fields(site));
		set_text(fields, "backtrace_note", "backtrace of where it was stopped later");
	}
}

/* Arguments that were not recorded are left out. */
static json_t *argument_list(const Dmvx__Side *side, enum log_data data)
{
	json_t *arguments = must(json_array());
	struct printed_call call;

	if (!side->entry.len)
		return arguments;
	print_call(&call, side->row, side->entry.data, side->entry.len, data == LOG_DATA_NONE);
	for (unsigned i = 0; i < call.count; i++)
		json_array_append_new(arguments, bounded_text(call.arguments[i], ARGUMENT_MAX));
	printed_call_free(&call);
	return arguments;
}

static bool has_arguments(const struct row *row)
{
	for (int i = 0; i < CALL_ARGS; i++) {
		if (row->args[i].kind != ARG_NONE)
			return true;
	}
	return false;
}

static json_t *call_text(const struct row *row, json_t *arguments)
{
	AUTO_FREE char *text = NULL;
	size_t size, i;
	json_t *argument;
	FILE *out = must(open_memstream(&text, &size));

	fprintf(out, "%s(", row->name);
	json_array_foreach (arguments, i, argument)
		fprintf(out, "%s%s", i ? ", " : "", json_string_value(argument));
	fputs(!json_array_size(arguments) && has_arguments(row) ? "...)" : ")", out);
	fclose(out);
	return json_string(text);
}

static void set_call(json_t *fields, const struct testimony *testimony, enum log_data data)
{
	if (!testimony->row) {
		set_text(fields, "call", "");
		return;
	}
	json_t *arguments = argument_list(testimony->side, data);

	json_object_set_new(fields, "call", call_text(testimony->row, arguments));
	set_text(fields, "call_name", testimony->row->name);
	json_object_set_new(fields, "arguments", arguments);
}

static json_t *data_fields(const struct output *output, u64 focus, enum log_data data)
{
	json_t *fields = must(json_pack("{sI}", "size", (json_int_t)output->size));
	u64 start = output->start, end = output->end;

	if (data == LOG_DATA_NONE)
		return fields;
	if (data != LOG_DATA_FULL) {
		u64 row = focus - focus % EXCERPT_ROW;

		start = larger(start, row - smaller(row, EXCERPT_BEFORE));
		end = smaller(end, start + EXCERPT_SIZE);
	}
	AUTO_FREE char *hex = hex_encode(output->bytes + (start - output->start), end - start);

	json_object_set_new(fields, "offset", json_integer((json_int_t)start));
	json_object_set_new(fields, "hex", json_string(hex));
	return fields;
}

json_t *variant_fields(const struct evidence *evidence, enum role role, enum log_data data)
{
	const struct testimony *testimony = &evidence->of[role];
	const Dmvx__Side *side = testimony->side;
	json_t *fields = must(json_object());

	set_text(fields, "role", role == ROLE_LEADER ? "leader" : "follower");
	set_text(fields, "host", side->host ? side->host : "");
	json_object_set_new(fields, "pid", json_integer(side->pid));
	set_text(fields, "executable", side->executable ? side->executable : "");
	set_call(fields, testimony, data);
	if (data != LOG_DATA_NONE)
		set_text(fields, "descriptor", side->descriptor);
	if (testimony->output.present) {
		u64 focus = evidence->has_offset ? evidence->offset : testimony->output.start;

		json_object_set_new(fields, "data", data_fields(&testimony->output, focus, data));
	}
	set_backtrace(fields, side, site_of(evidence, role));
	return fields;
}

#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/page.h"
#include "cli/log/reader.h"
#include "cli/log/views.h"

#define BUILDS_MAX 32

/* Folders would fill the column; the JSON has them. */
static char *frame_text(const json_t *frame)
{
	AUTO_FREE char *function = field_text(frame, "function");
	AUTO_FREE char *file = field_text(frame, "file");
	AUTO_FREE char *line = field_text(frame, "line");
	AUTO_FREE char *module = field_text(frame, "module");
	AUTO_FREE char *offset = field_text(frame, "offset");
	AUTO_FREE char *address = field_text(frame, "address");
	const char *space = *function ? " " : "";

	if (!frame)
		return must(strdup(""));
	if (*file && *line)
		return text_format("%s%sat %s:%s", function, space, basename(file), line);
	if (*module)
		return text_format("%s%sin %s+%s", function, space, basename(module), offset);
	return text_format("%s%soutside any file", address, *address ? " " : "");
}

static void compare_frames(const char *label, const json_t *first, const json_t *second)
{
	AUTO_FREE char *left = frame_text(first);
	AUTO_FREE char *right = frame_text(second);

	page_columns(label, (char *[]){ left, right }, INK_PLAIN);
}

static void note_build(json_t *builds, const json_t *frame)
{
	AUTO_FREE char *module = field_text(frame, "module");
	json_t *id = json_object_get(frame, "build_id");

	if (id && json_object_size(builds) < BUILDS_MAX)
		json_object_set(builds, basename(module), id);
}

/* Each file's name with its build id. */
static json_t *builds_of(const json_t *variant)
{
	const json_t *frames = json_object_get(variant, "backtrace");
	json_t *builds = must(json_object());

	note_build(builds, json_object_get(variant, "site"));
	for (size_t i = 0; i < json_array_size(frames); i++)
		note_build(builds, json_array_get(frames, i));
	return builds;
}

static void compare_build(const char *file, const json_t *first, const json_t *second)
{
	AUTO_FREE char *left = field_text(first, file);
	AUTO_FREE char *right = field_text(second, file);
	bool differs = *left && *right && strcmp(left, right) != 0;
	bool fits = strlen(file) < PAGE_LABEL_WIDTH;

	if (!fits)
		page_paragraph("file", file, INK_PLAIN);
	page_columns(fits ? file : "", (char *[]){ left, right }, differs ? INK_ALARM : INK_FAINT);
}

static void show_builds(const json_t *leader, const json_t *follower)
{
	json_t *first = builds_of(leader), *second = builds_of(follower), *id;
	json_t *all = must(json_copy(first));
	const char *file;

	json_object_update_missing(all, second);
	if (json_object_size(all))
		page_heading("Build ids");
	json_object_foreach (all, file, id)
		compare_build(file, first, second);
	json_decref(all);
	json_decref(second);
	json_decref(first);
}

static void compare_text(const json_t *leader, const json_t *follower, const char *key,
			 enum ink ink)
{
	AUTO_FREE char *left = field_text(leader, key);
	AUTO_FREE char *right = field_text(follower, key);

	page_columns("", (char *[]){ left, right }, ink);
}

void show_backtraces(const json_t *variants)
{
	const json_t *leader = json_array_get(variants, 0), *follower = json_array_get(variants, 1);
	const json_t *first = json_object_get(leader, "backtrace");
	const json_t *second = json_object_get(follower, "backtrace");
	size_t depth = larger(json_array_size(first), json_array_size(second));

	if (!depth && !json_object_get(leader, "site") && !json_object_get(follower, "site"))
		return;
	page_heading("Backtraces");
	compare_text(leader, follower, "role", INK_STRONG);
	compare_frames("call site", json_object_get(leader, "site"),
		       json_object_get(follower, "site"));
	compare_text(leader, follower, "backtrace_note", INK_FAINT);
	for (size_t i = 0; i < depth; i++) {
		AUTO_FREE char *label = text_format("#%zu", i);

		compare_frames(label, json_array_get(first, i), json_array_get(second, i));
	}
	show_builds(leader, follower);
}

void show_backtrace(const json_t *crash)
{
	const json_t *frames = json_object_get(crash, "backtrace");

	if (json_array_size(frames))
		page_heading("Backtrace");
	for (size_t i = 0; i < json_array_size(frames); i++) {
		AUTO_FREE char *label = text_format("#%zu", i);
		AUTO_FREE char *text = frame_text(json_array_get(frames, i));

		page_paragraph(label, text, INK_PLAIN);
	}
	show_builds(crash, NULL);
}

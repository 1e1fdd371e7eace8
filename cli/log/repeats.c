/* Under recovery a client can raise one alarm thousands of times, which would bury all else. */
#include <string.h>

#include "base/cleanup.h"
#include "base/error.h"
#include "cli/log/views.h"

#define GROUPS_MAX 1024
#define FRAMES_COMPARED 8
#define KEY_MAX 4096
#define LISTED_MAX 256

/* For each alarm, what a listing shows of its last occurrence. */
static json_t *groups;

/* The id of the last repeat, whose "recovered" event is left out with it. */
static json_t *last_repeat;

/* A leader's backtrace may be of some later moment, so a divergence goes by the follower's. */
static char *key_of(const json_t *event)
{
	const json_t *follower = json_array_get(json_object_get(event, "variants"), 1);
	const json_t *frames = json_object_get(follower ?: event, "backtrace");
	json_t *key =
		must(json_pack("[O?O?O?]", json_object_get(event, "run"),
			       json_object_get(event, "kind"), json_object_get(event, "signal")));

	json_array_append(key, json_object_get(follower, "call_name"));
	for (size_t i = 0; i < smaller(json_array_size(frames), FRAMES_COMPARED); i++) {
		json_array_append(key, json_object_get(json_array_get(frames, i), "module"));
		json_array_append(key, json_object_get(json_array_get(frames, i), "offset"));
	}
	if (!json_array_size(frames))
		json_array_append(key, json_object_get(event, "summary"));
	char *text = must(json_dumps(key, JSON_ENSURE_ASCII));

	json_decref(key);
	return text;
}

static json_t *outline(const json_t *event, u64 repeats)
{
	static const char *const listed[] = { "time", "run",  "name",	"event",
					      "id",   "kind", "client", "summary" };
	json_t *kept = must(json_pack("{sI}", REPEATS_KEY, (json_int_t)repeats));

	for (size_t i = 0; i < COUNT_OF(listed); i++) {
		AUTO_FREE char *text = field_text(event, listed[i]);

		if (*text)
			json_object_set_new(kept, listed[i],
					    json_sprintf("%.*s", LISTED_MAX, text));
	}
	return kept;
}

static bool is_repeat(const json_t *event)
{
	AUTO_FREE char *key = key_of(event);
	const json_t *group = json_object_get(groups, key);
	json_t *seen = outline(event, group ? field_count(group, REPEATS_KEY) + 1 : 0);

	/* Logs that have been joined may hold one event twice. */
	if (strlen(key) > KEY_MAX ||
	    json_equal(json_object_get(group, "id"), json_object_get(seen, "id"))) {
		json_decref(seen);
		return false;
	}
	bool repeats = group;

	if (!repeats && json_object_size(groups) == GROUPS_MAX)
		list_repeats();
	groups = groups ?: must(json_object());
	json_object_set_new(groups, key, seen);
	return repeats;
}

void list_grouped(json_t *event)
{
	json_t *id = json_object_get(event, "id");

	if (event_has_report(event) && is_repeat(event)) {
		json_decref(last_repeat);
		last_repeat = json_incref(id);
	} else if (!field_is(event, "event", "recovered") || !json_equal(id, last_repeat)) {
		list_event(event);
	}
}

void list_repeats(void)
{
	const char *key;
	json_t *group;

	json_object_foreach (groups, key, group)
		if (field_count(group, REPEATS_KEY))
			list_event(group);
	json_decref(groups);
	json_decref(last_repeat);
	groups = last_repeat = NULL;
}

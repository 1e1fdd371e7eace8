#include "policy/values.h"

#include <signal.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/size.h"
#include "policy/back-ends.h"
#include "policy/duration.h"
#include "policy/names.h"
#include "policy/nearest.h"
#include "policy/paths.h"

_Static_assert(sizeof(enum level) == sizeof(unsigned) && sizeof(enum log_data) == sizeof(unsigned),
	       "choices are stored as unsigned");

static bool find_word(const struct key *key, const char *text, unsigned *index, struct error *error)
{
	struct nearest nearest = { .typed = text };

	for (*index = 0; key_word(key, *index); ++*index) {
		if (!strcasecmp(text, key_word(key, *index)))
			return true;
		nearest_offer(&nearest, key_word(key, *index));
	}
	return nearest_fail(&nearest, key->kind == KEY_LEVEL ? "level" : "value", error);
}

static bool set_duration(u32 *ms, const char *text, struct error *error)
{
	if (!duration_parse(text, ms, error))
		return false;
	return *ms || fail(error, "the timeout cannot be zero; give one such as 10s");
}

static bool set_count(u32 *count, const char *text, struct error *error)
{
	unsigned long number = strtoul(text, NULL, 10);

	if (!*text || text[strspn(text, "0123456789")] || number > KEY_COUNT_MAX)
		return fail(error, "\"%.80s\" is not a whole number from 0 to %d", text,
			    KEY_COUNT_MAX);
	*count = (u32)number;
	return true;
}

static bool set_bytes(u64 *bytes, const char *text, struct error *error)
{
	u64 size;

	if (!size_parse(text, &size, error))
		return false;
	if (size > KEY_BYTES_MAX)
		return fail(error, "\"%.80s\" is too large; the most is 1TiB", text);
	*bytes = size;
	return true;
}

/* In the largest unit that leaves a whole number. */
static const char *bytes_text(u64 bytes, char text[PREFIX_TEXT_SIZE])
{
	static const char *const units[] = { "", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;

	for (; bytes && bytes % KIB == 0 && unit + 1 < COUNT_OF(units); unit++)
		bytes /= KIB;
	snprintf(text, PREFIX_TEXT_SIZE, "%lu%s", bytes, units[unit]);
	return text;
}

static bool set_signal(u32 *signal, const char *text, struct error *error)
{
	const char *name = strncasecmp(text, "SIG", 3) ? text : text + 3;

	for (int number = 1; number < NSIG; number++) {
		if (sigabbrev_np(number) && !strcasecmp(name, sigabbrev_np(number))) {
			*signal = (u32)number;
			return true;
		}
	}
	return fail(error, "\"%.80s\" is not a signal's name; give one such as TERM or QUIT", text);
}

static size_t list_size(const struct key *key)
{
	if (key->kind == KEY_PREFIXES)
		return sizeof(struct prefixes);
	if (key->kind == KEY_BACK_ENDS)
		return sizeof(struct back_ends);
	return key->kind == KEY_PATHS ? sizeof(struct trees) : sizeof(bool[ROW_COUNT]);
}

static bool empty_list(void *field, const struct key *key)
{
	memset(field, 0, list_size(key));
	return true;
}

bool value_set(struct policy *policy, const struct key *key, const char *text, struct error *error)
{
	unsigned word = 0;

	if (key_word(key, 0) && !find_word(key, text, &word, error))
		return false;
	void *field = (char *)policy + key->field;

	if (key_is_list(key) && !*text)
		return empty_list(field, key);
	switch (key->kind) {
	case KEY_SWITCH:
		*(bool *)field = word;
		break;
	case KEY_CHOICE:
	case KEY_LEVEL:
		*(unsigned *)field = word;
		break;
	case KEY_DURATION:
		return set_duration(field, text, error);
	case KEY_PERIOD:
		return duration_parse(text, field, error);
	case KEY_COUNT:
		return set_count(field, text, error);
	case KEY_BYTES:
		return set_bytes(field, text, error);
	case KEY_SIGNAL:
		return set_signal(field, text, error);
	case KEY_PREFIXES:
		return prefixes_add(field, text, error);
	case KEY_BACK_ENDS:
		return back_ends_add(field, text, error);
	case KEY_LOCKSTEP:
		return names_add_lockstep(field, text, error);
	case KEY_DENY:
		return names_add_denied(field, text, error);
	case KEY_PATHS:
		return paths_add(field, text, error);
	}
	return true;
}

void value_each(const struct policy *policy, const struct key *key,
		void (*visit)(const struct key *key, const char *text, void *context),
		void *context)
{
	char text[BACK_END_TEXT_SIZE];
	const void *field = (const char *)policy + key->field;

	switch (key->kind) {
	case KEY_SWITCH:
		visit(key, key_word(key, *(const bool *)field), context);
		break;
	case KEY_CHOICE:
	case KEY_LEVEL:
		visit(key, key_word(key, *(const unsigned *)field), context);
		break;
	case KEY_DURATION:
	case KEY_PERIOD:
	case KEY_COUNT:
		snprintf(text, sizeof(text), key->kind == KEY_COUNT ? "%u" : "%ums",
			 *(const u32 *)field);
		visit(key, text, context);
		break;
	case KEY_BYTES:
		visit(key, bytes_text(*(const u64 *)field, text), context);
		break;
	case KEY_SIGNAL:
		visit(key, sigabbrev_np(*(const int *)field), context);
		break;
	case KEY_PREFIXES:
		for (u32 i = 0; i < ((const struct prefixes *)field)->count; i++)
			visit(key, prefix_text(&((const struct prefixes *)field)->each[i], text),
			      context);
		break;
	case KEY_BACK_ENDS:
		for (u32 i = 0; i < policy->back_ends.count; i++)
			visit(key, back_end_text(&policy->back_ends.each[i], text), context);
		break;
	case KEY_LOCKSTEP:
	case KEY_DENY:
		for (unsigned row = 0; row < ROW_COUNT; row++)
			if (((const bool *)field)[row])
				visit(key, rows[row].name, context);
		break;
	case KEY_PATHS:
		for (const char *path = field; *path; path = paths_next(path))
			visit(key, path, context);
		break;
	}
}

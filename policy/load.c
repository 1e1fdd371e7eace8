#include "policy/load.h"

#include <signal.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "policy/line.h"
#include "policy/source.h"
#include "policy/values.h"

#define DEFAULT_TIMEOUT_MS 10000
#define DEFAULT_REJOIN_TIMEOUT_MS (10 * 60 * 1000)
#define DEFAULT_RECOVERIES 10
#define DEFAULT_STOP_TIMEOUT_MS 30000

/* One policy, with all that it includes. */
struct load {
	struct policy *policy;
	struct policy_errors *errors;
	unsigned files;
	bool from_peer;
};

/* One text, and how far it has been read. */
struct location {
	struct load *load;
	const struct location *includer;
	const struct source *source; /* NULL unless the text is a file's. */
	const char *name;
	unsigned line;
	char section[64];
	bool bad_section; /* Its keys are skipped, since each would only repeat that error. */
};

static void read_file(struct location *from, const char *name);

static void report(const struct location *place, const struct error *cause)
{
	struct policy_errors *errors = place->load->errors;
	struct error error = *cause;

	if (place->line)
		fail(&error, "%s:%u: %s", place->name, place->line, cause->text);
	else if (place->name)
		fail(&error, "%.200s: %s", place->name, cause->text);
	if (!errors->count++)
		errors->first = error;
	if (errors->each)
		errors->each(error.text);
}

/* Looking for the nearest word is slow, so errors that nobody will see are not sought. */
static bool gave_up(const struct load *load)
{
	return load->errors->count && !load->errors->each;
}

/* A path typed in another encoding would silently match nothing. A peer has checked its own. */
static bool check_encoding(const struct location *place, const char *text, struct error *error)
{
	if (place->load->from_peer)
		return true;
	if (strstr(text, "\u00a0"))
		return fail(error, "\"%.200s\" holds a no-break space; type a plain one", text);
	AUTO_FREE char *shown = escape(text, strlen(text));

	return !strcmp(shown, text) || fail(error, "\"%.200s\" is not printable UTF-8", text);
}

static void set_value(struct location *place, const struct key *key, const char *text)
{
	struct error error;

	if (!check_encoding(place, text, &error) ||
	    !value_set(place->load->policy, key, text, &error))
		report(place, &error);
}

/* Skips empty items, such as the one after a final comma. */
static char *next_item(char **list)
{
	while (*list) {
		char *item = line_trim(strsep(list, ","));

		if (*item)
			return item;
	}
	return NULL;
}

static void set_key(struct location *place, const char *name, char *value)
{
	struct error error;
	const struct key *key = keys_find(place->section, name, &error);

	if (!check_encoding(place, name, &error) || !key)
		report(place, &error);
	else if (!key_is_list(key) || !*value)
		set_value(place, key, value);
	else
		for (char *item; !gave_up(place->load) && (item = next_item(&value));)
			set_value(place, key, item);
}

static void include(struct location *place, char *list)
{
	struct error error;

	if (place->load->from_peer) {
		report(place, &(struct error){ "\"include\" is not allowed in a peer's policy" });
		return;
	}
	for (char *name; (name = next_item(&list));) {
		if (check_encoding(place, name, &error))
			read_file(place, name);
		else
			report(place, &error);
	}
}

static void enter_section(struct location *place, char *section)
{
	struct error error;

	snprintf(place->section, sizeof(place->section), "%s", line_trim(section));
	place->bad_section = !keys_check_section(place->section, &error);
	if (place->bad_section)
		report(place, &error);
}

static void read_line(struct location *place, const char *text, size_t size)
{
	struct error error;
	struct line line;

	if (!line_parse(&line, text, size, &error)) {
		report(place, &error);
		place->bad_section |= text[strspn(text, " \t")] == '[';
	} else if (line.section) {
		enter_section(place, line.section);
	} else if (line.name && !place->bad_section) {
		if (!place->section[0] && !strcasecmp(line.name, "include"))
			include(place, line.value);
		else
			set_key(place, line.name, line.value);
	}
	line_release(&line);
}

static void read_text(struct location *place, const char *text)
{
	while (*text && !gave_up(place->load)) {
		/* A lone CR ends a line too: in a comment it would hide the settings after it. */
		size_t size = strcspn(text, "\r\n");

		place->line++;
		read_line(place, text, size);
		text += size;
		text += *text == '\r';
		text += *text == '\n';
	}
}

static bool check_include(const struct location *from, const struct source *source,
			  struct error *error)
{
	for (const struct location *outer = from; outer->source; outer = outer->includer)
		if (outer->source->status.st_dev == source->status.st_dev &&
		    outer->source->status.st_ino == source->status.st_ino)
			return fail(error, "include loop: %s is already being read", source->path);
	if (from->load->files == POLICY_FILES_MAX)
		return fail(error, "including %s passes the limit of %d files for a policy",
			    source->path, POLICY_FILES_MAX);
	return true;
}

static void read_file(struct location *from, const char *name)
{
	struct source source;
	struct error error;

	if (source_read(&source, name, from->name, &error) &&
	    check_include(from, &source, &error)) {
		struct location place = {
			.load = from->load, .includer = from, .source = &source, .name = source.path
		};

		from->load->files++;
		read_text(&place, source.text);
	} else {
		report(from, &error);
	}
	source_release(&source);
}

void policy_defaults(struct policy *policy)
{
	memset(policy, 0, sizeof(*policy));
	policy->level = LEVEL_CONNECTION;
	policy->predict = true;
	/* It seeds its names with a whole address. */
	strcpy(policy->same_data_programs.paths, "/usr/bin/mktemp");
	policy->timeout_ms = DEFAULT_TIMEOUT_MS;
	policy->spool_size = GIB;
	policy->rejoin_timeout_ms = DEFAULT_REJOIN_TIMEOUT_MS;
	policy->recoveries = DEFAULT_RECOVERIES;
	policy->stop_signal = SIGTERM;
	policy->stop_timeout_ms = DEFAULT_STOP_TIMEOUT_MS;
}

bool policy_load(struct policy *policy, const char *name, struct policy_errors *errors)
{
	struct load load = { .policy = policy, .errors = errors };
	unsigned before = errors->count;

	read_file(&(struct location){ .load = &load }, name);
	return errors->count == before;
}

bool policy_set(struct policy *policy, const char *setting, struct policy_errors *errors)
{
	AUTO_FREE char *label = text_format("--set %s", setting);
	AUTO_FREE char *copy = must(strdup(setting));
	char *value = copy, *name = strsep(&value, "="), *section = strsep(&name, ".");
	struct load load = { .policy = policy, .errors = errors };
	struct location place = { .load = &load, .name = label };
	unsigned before = errors->count;

	if (!name || !value) {
		report(&place,
		       &(struct error){ "expected SECTION.KEY=VALUE, as in monitor.level=base" });
		return false;
	}
	enter_section(&place, section);
	if (!place.bad_section)
		set_key(&place, line_trim(name), line_trim(value));
	return errors->count == before;
}

bool policy_from_text(struct policy *policy, const char *text, struct error *error)
{
	struct policy_errors errors = { 0 };
	struct load load = { .policy = policy, .errors = &errors, .from_peer = true };

	policy_defaults(policy);
	if (strlen(text) > POLICY_SIZE_MAX)
		return fail(error, "the leader's policy is larger than the limit of %d MiB",
			    POLICY_SIZE_MIB);
	read_text(&(struct location){ .load = &load, .name = "the leader's policy" }, text);
	return !errors.count || fail(error, "%s", errors.first.text);
}

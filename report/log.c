#include "report/log.h"

#include <errno.h>
#include <stdarg.h>
#include <string.h>
#include <time.h>

#include "base/cleanup.h"
#include "base/escape.h"
#include "report/alarm.h"
#include "report/logfile.h"

#define NOTICE_SIZE_MAX 2048

struct log {
	char *path;
	json_t *run, *name;
	char *command;
	char *directory; /* Where the run was started, which the command's paths are relative to. */
	json_t *notices; /* The messages logged so far, as keys. */
	bool torn;
};

json_t *log_text(const char *raw)
{
	AUTO_FREE char *text = escape(raw ? raw : "", raw ? strlen(raw) : 0);

	return must(json_string(text));
}

struct log *log_open(const char *file, const char *run, const char *name, const char *on_event,
		     struct error *error)
{
	char *path = logfile_prepare(file, error);

	if (!path)
		return NULL;
	struct log *log = must(malloc(sizeof(*log)));

	*log = (struct log){
		.path = path,
		.run = log_text(run),
		.name = log_text(name),
		.command = on_event ? must(strdup(on_event)) : NULL,
		.directory = getcwd(NULL, 0),
		.notices = must(json_object()),
	};
	return log;
}

const char *log_file_path(const struct log *log)
{
	return log->path;
}

void log_close(struct log *log)
{
	if (!log)
		return;
	free(log->path);
	json_decref(log->run);
	json_decref(log->name);
	free(log->command);
	free(log->directory);
	json_decref(log->notices);
	free(log);
}

static json_t *time_now(void)
{
	struct timespec now;
	struct tm parts;
	char seconds[32];

	clock_gettime(CLOCK_REALTIME, &now);
	strftime(seconds, sizeof(seconds), "%Y-%m-%dT%H:%M:%S", gmtime_r(&now.tv_sec, &parts));
	return json_sprintf("%s.%03ldZ", seconds, now.tv_nsec / 1000000);
}

static char *event_text(const struct log *log, const char *event, json_t *fields)
{
	json_t *whole =
		must(json_pack("{si so sO ss sO}", "version", LOG_VERSION, "time", time_now(),
			       "run", log->run, "event", event, "name", log->name));

	json_object_update_missing(whole, fields);
	char *text = must(json_dumps(whole, JSON_COMPACT));

	json_decref(whole);
	return text;
}

void log_event(struct log *log, const char *event, json_t *fields)
{
	if (log) {
		AUTO_FREE char *text = event_text(log, event, fields);

		logfile_append(log->path, text, &log->torn);
	}
	json_decref(fields);
}

static void append_notice(struct log *log, const char *message)
{
	log_event(log, "notice", json_pack("{so}", "message", log_text(message)));
}

void log_notice(struct log *log, const char *format, ...)
{
	char message[NOTICE_SIZE_MAX];
	va_list arguments;

	if (!log || json_object_size(log->notices) > LOG_NOTICES_MAX)
		return;
	va_start(arguments, format);
	vsnprintf(message, sizeof(message), format, arguments);
	va_end(arguments);
	if (json_object_get(log->notices, message))
		return;
	json_object_set_new_nocheck(log->notices, message, json_null());
	if (json_object_size(log->notices) > LOG_NOTICES_MAX)
		append_notice(log, "too many notices; this run logs no more of them");
	else
		append_notice(log, message);
}

char *shell_word(const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789/._+-:@=";

	if (!word[strspn(word, plain)])
		return must(strdup(word));
	char *quoted = must(malloc(4 * strlen(word) + 3)), *out = stpcpy(quoted, "'");

	for (; *word; word++)
		out = *word == '\'' ? stpcpy(out, "'\\''") : mempcpy(out, word, 1);
	stpcpy(out, "'");
	return quoted;
}

static char *way_to_more(const struct log *log, const char *id)
{
	AUTO_FREE char *file = shell_word(log->path);

	return id ? text_format("see: dmvx log show %s %s", id, file)
		  : text_format("see: dmvx log %s", file);
}

static void announce(const char *summary, const char *more, int terminal)
{
	AUTO_FREE char *raw = text_format("%s%s%s", summary, more ? "; " : "", more ? more : "");
	AUTO_FREE char *line = escape(raw, strlen(raw));

	alarm_print(terminal, line);
	alarm_syslog(line);
}

static void start_command(struct log *log, const char *event, const char *text)
{
	json_t *fields = json_pack(
		"{so}", "message",
		json_sprintf("the --on-event command for a %s event failed with status ", event));
	AUTO_FREE char *notice = event_text(log, "notice", fields);
	char end[] = "\"}";

	json_decref(fields);
	notice[strlen(notice) - strlen(end)] = '\0';
	int failure = alarm_command(log->command, log->directory, text,
				    &(struct command_failure){ log->path, notice, end });

	if (failure == EBUSY)
		log_notice(log,
			   "the --on-event command is left out while %d earlier ones still run",
			   ALARM_COMMANDS_MAX);
	else if (failure)
		log_notice(log, "cannot start the --on-event command: %s", strerror(failure));
}

/* Returns what to tell the operator about finding the event. */
static char *record_alarm(struct log *log, const char *event, json_t *fields)
{
	AUTO_FREE char *text = event_text(log, event, fields);
	char *more = logfile_append(log->path, text, &log->torn)
			     ? way_to_more(log, json_string_value(json_object_get(fields, "id")))
			     : text_format("cannot write the log %s: %m", log->path);

	if (log->command)
		start_command(log, event, text);
	return more;
}

void log_alarm(struct log *log, const char *event, json_t *fields, int terminal)
{
	const char *summary = json_string_value(json_object_get(fields, "summary"));
	const char *policy = json_string_value(json_object_get(fields, "shipped_policy"));
	AUTO_FREE char *more = log ? record_alarm(log, event, fields) : NULL;
	AUTO_FREE char *advised =
		policy ? text_format("%s; dmvx has a policy for this program: try --policy %s",
				     summary, policy)
		       : NULL;

	announce(advised ?: summary ?: event, more, terminal);
	json_decref(fields);
}

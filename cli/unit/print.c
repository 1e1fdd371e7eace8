/* Writes the drop-in: the command, the key, and how systemd is to supervise the run. */
#include <ctype.h>
#include <string.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "base/path.h"
#include "cli/unit/unit.h"

#define CREDENTIAL "dmvx.key"
#define DEFAULT_START_TIMEOUT "90s"
#define COMMAND_PREFIXES "@-:+!|"

void unit_print_word(const char *word, bool expands_variables)
{
	bool plain = true;

	for (const char *at = word; *at; at++)
		plain &= isalnum((unsigned char)*at) || strchr("/.,:=@+-_", *at);
	fputs(plain ? "" : "\"", stdout);
	for (const char *at = word; *at; at++) {
		if (*at == '%' || (*at == '$' && expands_variables))
			printf("%c%c", *at, *at);
		else if (*at == '"' || *at == '\\')
			printf("\\%c", *at);
		else
			printf(iscntrl((unsigned char)*at) ? "\\x%02x" : "%c", *at);
	}
	fputs(plain ? "" : "\"", stdout);
}

bool drop_in_check_key(const char *path, struct error *error)
{
	for (const char *at = path ?: ""; *at; at++)
		if (iscntrl((unsigned char)*at) || *at == '\\' || (*at == ' ' && !at[1]))
			return fail(error, "LoadCredential= cannot name %s; rename it", path);
	return true;
}

/* Values are told apart by their addresses, since getopt takes any prefix of an option's name. */
static bool names_file(const struct launch *launch, const char *value)
{
	if (value == launch->policy_name)
		return !unit_is_shipped(value);
	return value == launch->log_file || value == launch->stats_file ||
	       value == launch->observe_file || value == launch->cores_directory ||
	       value == launch->record_file;
}

static void print_option(const struct launch *launch, const char *word, bool expands)
{
	const char *value = strchr(word, '=') + 1;

	printf(" \\\n  %.*s ", (int)(value - 1 - word), word);
	if (value == launch->key_file) {
		/* %d came only with systemd 251. */
		printf("%s/" CREDENTIAL, expands ? "${CREDENTIALS_DIRECTORY}" : "%d");
	} else if (names_file(launch, value)) {
		AUTO_FREE char *path = absolute_path(value);

		unit_print_word(path, expands);
	} else {
		unit_print_word(value, expands);
	}
}

/* The command itself is copied as it stands, with its quotes, specifiers and variables. */
static void print_command(const struct launch *launch, char *const options[], const char *command)
{
	AUTO_FREE char *runner = home_path("bin/dmvx-run");
	size_t prefixes = strspn(command, COMMAND_PREFIXES);
	AUTO_FREE char *first = text_format("%.*s%s", (int)prefixes, command, runner);

	fputs("ExecStart=", stdout);
	unit_print_word(first, false);
	if (!*launch->name)
		fputs(" --name %N", stdout);
	for (; *options; options++)
		print_option(launch, *options, !memchr(command, ':', prefixes));
	printf(" \\\n  -- %s\n", command + prefixes);
}

/* A word that is a bare semicolon. */
static bool has_separator(const char *command)
{
	int quote = 0;

	for (const char *at = command; *at; at++) {
		if (*at == '\\' && at[1])
			at++;
		else if (quote ? (u8)*at == quote : *at == '"' || *at == '\'')
			quote = quote ? 0 : (u8)*at;
		else if (!quote && isblank((unsigned char)*at) && at[1] == ';' &&
			 (!at[2] || isblank((unsigned char)at[2])))
			return true;
	}
	return false;
}

static const char *flaw_of(const char *command)
{
	size_t quotes = strspn(command, "\"'"),
	       prefixes = strspn(command + quotes, COMMAND_PREFIXES);

	if (memchr(command + quotes, '@', prefixes) || memchr(command + quotes, '|', prefixes))
		return "starts with \"@\" or \"|\", which dmvx-run cannot do; leave that out";
	if (quotes && prefixes)
		return "has a prefix inside quotes; leave them out";
	if (has_separator(command))
		return "has several commands on one line; give each its own ExecStart=";
	return strstr(command, "dmvx-run") ? "already runs dmvx-run; take that out" : NULL;
}

static bool is_command(const struct setting *setting)
{
	return !strcmp(setting->key, "ExecStart") && *setting->value;
}

bool drop_in_check_commands(const struct service *service, struct error *error)
{
	for (size_t i = 0; i < service->count; i++) {
		const struct setting *setting = &service->settings[i];
		const char *flaw = is_command(setting) ? flaw_of(setting->value) : NULL;

		if (flaw)
			return fail(error, "%s's ExecStart= %s, in a drop-in of your own",
				    service->name, flaw);
	}
	return service_has(service, "ExecStart") ||
	       fail(error, "%s has no ExecStart=, so there is nothing to protect", service->name);
}

/* systemd adds up the parts of a time span. */
static void print_start_timeout(const struct service *service, const struct launch *launch)
{
	const char *own = NULL;

	for (size_t i = 0; i < service->count; i++)
		if (!strcmp(service->settings[i].key, "TimeoutStartSec") ||
		    !strcmp(service->settings[i].key, "TimeoutSec"))
			own = service->settings[i].value;
	if (!own && !strcmp(service_value(service, "Type") ?: "", "oneshot"))
		return;
	if (own && *own && !strpbrk(own, "123456789")) /* 0 or infinity. */
		return;
	printf("\n# The wait for followers, and the service's own time.\nTimeoutStartSec=%lus %s\n",
	       ((u64)launch->wait_follower_ms * run_remote_followers(launch) + 999) / 1000,
	       own && *own ? own : DEFAULT_START_TIMEOUT);
}

static void print_key(const struct launch *launch)
{
	if (!launch->key_file) {
		puts("\n# For a follower on another host, make this again with --follower and "
		     "--key.\n"
		     "# The key then arrives by LoadCredential=.");
		return;
	}
	AUTO_FREE char *path = absolute_path(launch->key_file);

	/* This setting takes no quotes. */
	fputs("LoadCredential=" CREDENTIAL ":", stdout);
	for (const char *at = path; *at; at++)
		printf(*at == '%' ? "%c%%" : "%c", *at);
	putchar('\n');
}

/* Whether stopping the service would send the monitor a signal that it does not ignore. */
static bool stop_kills_monitor(const struct service *service)
{
	const char *number = service_value(service, "KillSignal") ?: "";
	const char *mode = service_value(service, "KillMode") ?: "";

	number += strncmp(number, "SIG", 3) ? 0 : 3;
	return (!*mode || !strcmp(mode, "control-group")) && *number &&
	       strcmp(number, "TERM") != 0 && strcmp(number, "INT") != 0 &&
	       strcmp(number, "HUP") != 0 && strcmp(number, "QUIT") != 0;
}

/* The journal would go by the name of the first command. */
static void print_identifier(const struct service *service)
{
	const char *command = service_value(service, "ExecStart");
	AUTO_FREE char *program = must(strndup(command, strcspn(command, " \t")));

	if (!service_has(service, "SyslogIdentifier") && !strpbrk(program, "\"'\\"))
		printf("SyslogIdentifier=%s\n",
		       basename(program + strspn(program, COMMAND_PREFIXES)));
}

static bool is_forking(const struct service *service)
{
	return !strcmp(service_value(service, "Type") ?: "", "forking");
}

static void print_keeper(const struct service *service)
{
	const char *mode = service_value(service, "KillMode") ?: "";

	if (is_forking(service))
		puts("\n# dmvx-run stays as the main process, and says when the program has "
		     "daemonised.\n"
		     "Type=notify\nPIDFile=");
	if (!*mode || !strcmp(mode, "control-group"))
		puts("\n# dmvx-run passes the stop signal on, so the program must not get it "
		     "twice.\n"
		     "KillMode=mixed");
}

static void print_supervision(const struct service *service, const struct launch *launch)
{
	bool kept = policy_recovers(launch->policy);

	if (launch->policy->on_divergence != ON_DIVERGENCE_RECOVER)
		printf("\n# A restart after a divergence would give an attacker another try. To "
		       "keep serving\n"
		       "# all the same, make this again with --set failure.on-divergence=recover.\n"
		       "RestartPreventExitStatus=%d\n",
		       STATUS_DIVERGED);
	if (!kept && is_forking(service))
		puts("# A daemon gave its status at the start, so it is killed instead.\n"
		     "RestartPreventExitStatus=SIGKILL");
	if (kept)
		print_keeper(service);
	else if (stop_kills_monitor(service))
		puts("\n# The stop signal must not reach the monitor.\nKillMode=mixed");
	if (launch->wait_follower_ms && run_remote_followers(launch))
		print_start_timeout(service, launch);
	if (!launch->log_file && !service_has(service, "LogsDirectory"))
		puts("\n# The log is dmvx.jsonl, in this folder under /var/log.\n"
		     "LogsDirectory=dmvx/%N\nLogsDirectoryMode=0700");
}

void drop_in_print(const struct service *service, const struct launch *launch,
		   char *const options[])
{
	printf(DROP_IN_MARK
	       ", for /etc/systemd/system/%s.d/" DROP_IN_NAME "\n"
	       "# It repeats the unit's command, so make it again when that changes.\n",
	       service->name);
	if (run_remote_followers(launch))
		printf("\n[Unit]\nWants=network-online.target\nAfter=network-online.target%s\n",
		       launch->transport == TRANSPORT_RDMA ? " rdma-hw.target" : "");
	puts("\n[Service]\nExecStart=");
	for (size_t i = 0; i < service->count; i++)
		if (is_command(&service->settings[i]))
			print_command(launch, options, service->settings[i].value);
	print_identifier(service);
	print_key(launch);
	print_supervision(service, launch);
	sandbox_loosen(service, launch);
}

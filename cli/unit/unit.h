/* The parts of dmvx unit. For cli/unit/. */
#pragma once

#include "cli/run/run.h"

/* It sorts after override.conf, whose ExecStart= would otherwise replace it. */
#define DROP_IN_NAME "zz-dmvx.conf"
#define DROP_IN_MARK "# Made by \"dmvx unit\""

struct setting {
	char *key, *value;
};

/* A unit's [Service] section, with its drop-ins applied, but for those that dmvx made. */
struct service {
	char *name; /* With ".service", and never an alias. */
	struct setting *settings;
	size_t count;
};

/* Reads the unit of that name, or the file if the name has a slash. It needs no running systemd. */
bool service_read(struct service *service, const char *name, struct error *error);
void service_free(struct service *service);

/* Applies one file on top of the settings, unless dmvx made that file. */
bool service_apply(struct service *service, const char *path, struct error *error);

/* The last value given, which may be empty, or NULL. */
const char *service_value(const struct service *service, const char *key);

/* Whether the setting has a value, and not one of systemd's words for "no". */
bool service_has(const struct service *service, const char *key);

/* Prints a word as systemd reads it back. In a command, "$" would start a variable. */
void unit_print_word(const char *word, bool expands_variables);

bool unit_is_shipped(const char *policy);

/* Each fails for what a drop-in cannot express. The path may be NULL. */
bool drop_in_check_key(const char *path, struct error *error);
bool drop_in_check_commands(const struct service *service, struct error *error);

/* The options are the --NAME=VALUE words that the launch was parsed from, up to a NULL. */
void drop_in_print(const struct service *service, const struct launch *launch,
		   char *const options[]);

/* Fails for a sandbox that no drop-in can make fit. */
bool sandbox_check(const struct service *service, const struct launch *launch, struct error *error);

/* Prints the settings that loosen the sandbox, each with its reason. */
void sandbox_loosen(const struct service *service, const struct launch *launch);
void sandbox_loosen_for_metrics(const struct service *service);

/* The warnings of "dmvx policy check": settings that are valid but give something up. */
#include <stdlib.h>
#include <string.h>

#include "cli/policy/policy.h"
#include "policy/load.h"
#include "policy/values.h"

#define SHORT_TIMEOUT_MS 1000

struct warnings {
	const char *name;
	unsigned count;
};

static void warn(struct warnings *warnings, const struct key *key, const char *value,
		 const char *risk)
{
	complain("%s: warning: %s.%s = %s: %s", warnings->name, key->section, key->name, value,
		 risk);
	warnings->count++;
}

/* Their files are secret, or differ between hosts and from one read to the next. */
static bool is_system_tree(const char *path)
{
	static const struct trees system = { "/dev\0/proc\0/sys\0" };

	return !strcmp(path, "/") || !strcmp(path, "/etc") || trees_hold(&system, path);
}

static bool is_default_program(const struct key *key, const char *path)
{
	static struct policy defaults;

	policy_defaults(&defaults);
	return key->field == offsetof(struct policy, same_data_programs) &&
	       trees_hold(&defaults.same_data_programs, path);
}

static void weigh(const struct key *key, const char *value, void *warnings)
{
	if (key_risk(key, value) && !is_default_program(key, value))
		warn(warnings, key, value, key_risk(key, value));
	else if (key->field == offsetof(struct policy, local) && is_system_tree(value))
		warn(warnings, key, value,
		     "devices or system files can be opened before the variants agree");
	else if (key->field == offsetof(struct policy, log_data) &&
		 !strcmp(value, key_word(key, LOG_DATA_FULL)))
		warn(warnings, key, value, "reports can hold whole secrets of the program");
	else if (key->field == offsetof(struct policy, timeout_ms) &&
		 strtoul(value, NULL, 10) < SHORT_TIMEOUT_MS)
		warn(warnings, key, value, "a busy host can be taken for a lost one");
}

unsigned policy_warn(const struct policy *policy, const char *name)
{
	struct warnings warnings = { .name = name };

	for (const struct key *key = keys; key->name; key++)
		value_each(policy, key, weigh, &warnings);
	if (policy->typed_heap && policy->layout != LAYOUT_DISJOINT)
		warn(&warnings, keys_find("diversity", "heap", &(struct error){ 0 }), "typed",
		     "heap addresses then differ in spite of layout = congruent or same-data, "
		     "which can raise a false alarm");
	if (policy->ban_ms && policy->on_divergence != ON_DIVERGENCE_RECOVER)
		warn(&warnings, keys_find("failure", "on-divergence", &(struct error){ 0 }),
		     policy->on_divergence ? "detach" : "stop",
		     "failure.ban then bans nobody; it needs recover");
	return warnings.count;
}

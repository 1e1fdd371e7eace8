#include "policy/keys.h"

#include <string.h>

#include "policy/nearest.h"
#include "proto/print.h"

#define AT(member) .field = offsetof(struct policy, member)

/* clang-format off */
const struct key keys[] = {
	{ "monitor", "level", KEY_LEVEL, AT(level),
	  .help = "The widest set of calls that the leader runs at once and followers compare "
		  "afterwards. All others wait for every variant, in lockstep." },
	{ "monitor", "checking", KEY_SWITCH, AT(relaxed), { "strict", "relaxed" },
	  .help = "Whether the calls that the leader runs at once are compared at all.",
	  .risk = "calls on the fast path are not compared, so a leak through them goes unseen" },
	{ "monitor", "output", KEY_SWITCH, AT(held_output), { "async", "held" },
	  .help = "With held, no byte is sent before the followers have produced it too." },

	{ "calls", "lockstep", KEY_LOCKSTEP, AT(lockstep),
	  .help = "Calls that wait for every variant, whatever the level." },
	{ "calls", "deny", KEY_DENY, AT(deny),
	  .help = "Calls that fail with EPERM in every variant. This wins over lockstep." },

	{ "files", "local", KEY_PATHS, AT(local),
	  .help = "Trees that each variant reads from its own host's copy. A stale copy costs "
		  "only speed." },
	{ "files", "mirror", KEY_PATHS, AT(mirror),
	  .help = "Trees that each variant also writes in a copy of its own." },
	{ "files", "unchecked", KEY_PATHS, AT(unchecked),
	  .help = "Files that may differ between variants, such as a log that prints addresses.",
	  .risk = "bytes written there are not compared, so a leak into these files goes unseen" },
	{ "files", "logs", KEY_SWITCH, AT(unchecked_logs), { "checked", "unchecked" },
	  .help = "Whether logs may differ between variants: files that are open only for "
		  "appending, /dev/log and standard error.",
	  .risk = "bytes written to logs are not compared, so a leak into one goes unseen" },
	{ "files", "own", KEY_CHOICE, AT(own_files), { "checked", "mirror", "unchecked" },
	  .help = "How the program's own files are treated: those that belong to its user, and "
		  "that nobody else may open.",
	  .risk = "a leak into one of its own files is seen only when the run passes it on",
	  .third_risk = "bytes written to its own files are not compared, so a leak into one "
			"goes unseen" },
	{ "files", "mappings", KEY_SWITCH, AT(copies_mappings), { "live", "copied" },
	  .help = "With copied, a small read-only mapping of a file is a copy, which needs no "
		  "lockstep.",
	  .risk = "such a mapping does not show later changes to its file" },

	{ "network", "peers", KEY_BACK_ENDS, AT(back_ends),
	  .help = "Back ends that the program may connect to without lockstep." },

	{ "replication", "predict", KEY_SWITCH, AT(predict), { "no", "yes" },
	  .help = "Whether results that every variant can foresee are left out of what the "
		  "leader sends." },
	{ "replication", "on-mispredict", KEY_CHOICE, AT(on_mispredict),
	  { "correct", "retry", "stop" },
	  .help = "What follows when such a result is not the one foreseen." },
	{ "replication", "shared-memory", KEY_SWITCH, AT(free_shared_memory), { "ordered", "free" },
	  .help = "Whether processes that share writable memory run one at a time, in the "
		  "leader's order.",
	  .risk = "a program whose calls depend on shared memory can raise a false alarm" },

	{ "diversity", "layout", KEY_CHOICE, AT(layout), { "disjoint", "congruent", "same-data" },
	  .help = "How the addresses of data differ between variants: wholly, only in their top "
		  "bits, or not at all. Those of code always differ wholly.",
	  .risk = "data has the same low address bits in every variant, so overwriting or leaking "
		  "only those goes unseen",
	  .third_risk = "data has the same addresses in every variant, so an attack that needs no "
			"code address goes unseen" },
	{ "diversity", "same-data-programs", KEY_PATHS, AT(same_data_programs),
	  .help = "Programs that get layout = same-data when they are executed.",
	  .risk = "in these programs, an attack that needs no code address goes unseen" },
	{ "diversity", "heap", KEY_SWITCH, AT(typed_heap), { "system", "typed" },
	  .help = "With typed, followers use another allocator, so that a heap bug has another "
		  "effect there." },
	{ "diversity", "builds", KEY_SWITCH, AT(any_builds), { "same", "any" },
	  .help = "Whether every host must have the same builds of the program and its "
		  "libraries.",
	  .risk = "hosts whose packages differ get a false alarm, not a refusal to start" },

	{ "failure", "on-divergence", KEY_CHOICE, AT(on_divergence),
	  { "stop", "detach", "recover" },
	  .help = "What follows when the variants disagree. With recover, the process is killed, "
		  "or else the program is started again with its listeners kept.",
	  .risk = "an attack is logged but not stopped",
	  .third_risk = "an attacker gets more tries, and a restart loses what was in memory" },
	{ "failure", "on-follower-loss", KEY_CHOICE, AT(on_loss),
	  { "stop", "continue", "recover" },
	  .help = "What follows when a follower dies or cannot be reached. With recover, the "
		  "program goes on, and is restarted once that follower answers again.",
	  .risk = "whoever can cut the link can switch the protection off",
	  .third_risk = "whoever can cut the link can switch the protection off, and cause "
			"restarts" },
	{ "failure", "recoveries", KEY_COUNT, AT(recoveries),
	  .help = "The most restarts in one minute. Beyond that the next one waits. With 0 there "
		  "is no limit." },
	{ "failure", "ban", KEY_PERIOD, AT(ban_ms),
	  .help = "How long the client that a divergence is blamed on is shut out, with "
		  "on-divergence = recover." },
	{ "failure", "never-ban", KEY_PREFIXES, AT(never_ban),
	  .help = "Clients that are never shut out, such as the site's own proxy." },
	{ "failure", "stop-signal", KEY_SIGNAL, AT(stop_signal),
	  .help = "The signal that asks the program to end, for a graceful restart." },
	{ "failure", "stop-timeout", KEY_DURATION, AT(stop_timeout_ms),
	  .help = "How long the program then has, before it is killed." },
	{ "failure", "spool", KEY_BYTES, AT(spool_size),
	  .help = "How much is kept in the state directory for a follower that is cut off, so that "
		  "it can catch up. With 0 it cannot." },
	{ "failure", "rejoin-timeout", KEY_DURATION, AT(rejoin_timeout_ms),
	  .help = "How long such a follower waits for its leader, and is waited for." },
	{ "failure", "timeout", KEY_DURATION, AT(timeout_ms),
	  .help = "How long the link may be silent, or a variant may wait for one that makes no "
		  "progress." },

	{ "log", "data", KEY_CHOICE, AT(log_data), { "excerpt", "none", "full" },
	  .help = "How much of the program's data a report holds." },
	{ 0 },
};
/* clang-format on */

bool key_starts_section(const struct key *key)
{
	return key == keys || strcmp(key->section, key[-1].section) != 0;
}

bool keys_check_section(const char *section, struct error *error)
{
	struct nearest nearest = { .typed = section };

	for (const struct key *key = keys; key->name; key++) {
		if (!strcasecmp(section, key->section))
			return true;
		if (key_starts_section(key))
			nearest_offer(&nearest, key->section);
	}
	return nearest_fail(&nearest, "section", error);
}

static void fail_unknown(const char *section, const char *name, struct error *error)
{
	struct nearest nearest = { .typed = name };

	if (!*section)
		nearest_offer(&nearest, "include");
	for (const struct key *key = keys; key->name; key++)
		if (!strcasecmp(section, key->section))
			nearest_offer(&nearest, key->name);
	nearest_fail(&nearest, "key", error);
}

const struct key *keys_find(const char *section, const char *name, struct error *error)
{
	const struct key *key = keys;

	/* No two sections have a key of the same name. */
	while (key->name && strcasecmp(name, key->name) != 0)
		key++;
	if (key->name && !strcasecmp(section, key->section))
		return key;
	if (key->name)
		fail(error, "the key \"%s\" belongs in section [%s]", name, key->section);
	else if (!strcasecmp(name, "include"))
		fail(error, "\"include\" belongs at the top of a file, before the first section");
	else
		fail_unknown(section, name, error);
	return NULL;
}

const char *key_word(const struct key *key, unsigned index)
{
	if (key->kind == KEY_LEVEL)
		return index < LEVEL_LOCKSTEP ? level_name(index) : NULL;
	return index < KEY_WORDS ? key->words[index] : NULL;
}

const char *key_risk(const struct key *key, const char *word)
{
	if (key_is_list(key) || (key->words[1] && !strcmp(word, key->words[1])))
		return key->risk;
	return key->words[2] && !strcmp(word, key->words[2]) ? key->third_risk : NULL;
}

const char *key_takes(const struct key *key)
{
	switch (key->kind) {
	case KEY_SWITCH:
	case KEY_CHOICE:
	case KEY_LEVEL:
		break;
	case KEY_DURATION:
	case KEY_PERIOD:
		return "a duration, such as 500ms, 10s or 2m";
	case KEY_COUNT:
		return "a whole number";
	case KEY_BYTES:
		return "a size, such as 512KiB, 100MiB or 1GiB";
	case KEY_SIGNAL:
		return "a signal's name, such as TERM or QUIT";
	case KEY_PREFIXES:
		return "a list of addresses and prefixes, such as 192.0.2.7, 2001:db8::/32";
	case KEY_BACK_ENDS:
		return "a list of addresses with ports, and paths of sockets, such as "
		       "127.0.0.1:9000, /run/php/fpm.sock";
	case KEY_LOCKSTEP:
	case KEY_DENY:
		return "a list of calls";
	case KEY_PATHS:
		return "a list of absolute paths";
	}
	return NULL;
}

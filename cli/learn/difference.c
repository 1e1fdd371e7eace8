/* Decides which setting, if any, may answer a divergence. In doubt the answer is none. */
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "cli/learn/learn.h"
#include "cli/log/reader.h"
#include "policy/keys.h"

#define UNPROVEN "dmvx cannot know that this is benign: remove the setting unless you do."

static const json_t *variant(const json_t *divergence, size_t index)
{
	return json_array_get(json_object_get(divergence, "variants"), index);
}

static bool has_cause(const json_t *divergence, const char *code)
{
	return field_is(json_object_get(divergence, "cause"), "code", code);
}

static long hex_byte(const char *hex, size_t at)
{
	return strtol((char[]){ hex[at], hex[at + 1], '\0' }, NULL, 16);
}

/* Bytes beyond ASCII pass as text only where the other variant has them too. */
static bool is_binary(const char *hex, const char *other)
{
	for (size_t at = 0; at + 1 < strlen(hex); at += 2) {
		long byte = hex_byte(hex, at);
		bool shared = at + 1 < strlen(other) && hex_byte(other, at) == byte;

		if (byte < ' ' ? !byte || !strchr("\t\n\r\033", (int)byte) : byte > '~' && !shared)
			return true;
	}
	return false;
}

/* As far as the report shows the outputs. */
static bool wrote_binary(const json_t *divergence)
{
	AUTO_FREE char *first = field_text(json_object_get(variant(divergence, 0), "data"), "hex");
	AUTO_FREE char *second = field_text(json_object_get(variant(divergence, 1), "data"), "hex");

	return is_binary(first, second) || is_binary(second, first);
}

static bool crashed(const struct lesson *lesson)
{
	u64 number = field_count(lesson->exit, "signal");

	return field_is(lesson->divergence, "kind", "signal") ||
	       has_cause(lesson->divergence, "crash") || number == SIGSEGV || number == SIGBUS ||
	       number == SIGILL || number == SIGFPE || number == SIGABRT;
}

/* Why no setting may be switched on, or NULL. */
static const char *objection(const struct lesson *lesson, const char *descriptor)
{
	const json_t *divergence = lesson->divergence;

	if (crashed(lesson))
		return "a variant crashed, which is how a memory bug looks";
	if (!strncmp(descriptor, "socket", strlen("socket")))
		return "it was on a socket, where a difference is how a leak looks";
	if (wrote_binary(divergence))
		return "the output is not text, so it may be uninitialised or read past a buffer";
	if (!has_cause(divergence, "leaked-pointer") && !has_cause(divergence, "unknown"))
		return "it does not look like a harmless use of addresses";
	if (field_is(divergence, "kind", "data") && !*descriptor)
		return "it is not known where the output went";
	return NULL;
}

static bool is_plain_file(const char *path)
{
	static const struct trees kernel = { "/dev\0/proc\0/sys\0" };
	struct stat status;

	return path[0] == '/' && !trees_hold(&kernel, path) && !lstat(path, &status) &&
	       S_ISREG(status.st_mode);
}

static bool relax(struct draft *draft, const char *section, const char *name, const char *value,
		  const char *finding)
{
	AUTO_FREE char *reason = text_format("%s " UNPROVEN, finding);
	struct error error;

	if (!draft_set(draft, section, name, value, reason,
		       key_risk(keys_find(section, name, &error), value)))
		return false;
	complain("added %s.%s = %s. %s", section, name, value, reason);
	return true;
}

/* Returns why nothing was added, or NULL. */
static const char *answer(struct draft *draft, const struct lesson *lesson, const char *summary)
{
	const json_t *divergence = lesson->divergence;
	AUTO_FREE char *descriptor = field_text(variant(divergence, 0), "descriptor");
	const char *why_not = objection(lesson, descriptor);

	if (why_not)
		return why_not;
	if (field_is(divergence, "kind", "data") && has_cause(divergence, "leaked-pointer") &&
	    is_plain_file(descriptor))
		return relax(draft, "files", "unchecked", descriptor,
			     "The program printed an address to this file.")
			       ? NULL
			       : "a policy cannot hold the name of the file that was written";
	if (draft->policy.layout == LAYOUT_SAME_DATA)
		return "the policy has layout = same-data already, so data addresses are not the "
		       "cause";
	AUTO_FREE char *finding =
		text_format("The program seems to depend on its addresses (%s).", summary);
	/* No whole address agrees under congruent. */
	bool may_suffice =
		draft->policy.layout == LAYOUT_DISJOINT && !has_cause(divergence, "leaked-pointer");

	relax(draft, "diversity", "layout", may_suffice ? "congruent" : "same-data", finding);
	return NULL;
}

bool learn_difference(struct draft *draft, const struct lesson *lesson)
{
	if (!lesson->divergence)
		return true;
	AUTO_FREE char *summary = field_text(lesson->divergence, "summary");
	const char *why_not = answer(draft, lesson, summary);

	if (why_not) {
		draft_note(draft, "Nothing is relaxed for an alarm in the run (%s): %s.", summary,
			   why_not);
		complain("nothing is relaxed for the divergence: %s. The policy will stop the "
			 "program there; read the report",
			 why_not);
	}
	complain("the rest of the run, after the divergence, was unchecked; %slearn again with "
		 "--merge to find the next difference",
		 why_not ? "once this one is dealt with, " : "");
	return !why_not;
}

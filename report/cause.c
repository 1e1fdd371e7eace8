/* Guesses why variants diverged, from the most telling sign to the least. */
#include <string.h>

#include "proto/print.h"
#include "report/backtrace.h"
#include "report/evidence.h"

#define SAME_DATA "diversity.layout=same-data"
#define UNCHECKED "files.unchecked="

static const struct cause tampering = {
	.code = "tampering",
	.text = "A variant wrote to dmvx's own memory or went around it. Sound programs do not: "
		"treat this "
		"as an attack, or as a stray write from a memory bug.",
};

static const struct cause finding = {
	.code = "sanitizer",
	.text = "The follower's sanitizer found a memory error or undefined behaviour. The first "
		"frame of the follower's backtrace is the faulty line. The leader ran the same "
		"line "
		"unchecked, and may have gone on as far as its next lockstep call.",
};

static const struct cause misprediction = {
	.code = "misprediction",
	.text = "Nothing differed between the variants, but the policy stops at any result that "
		"they did "
		"not foresee.",
	.setting = "replication.on-mispredict=correct",
};

static const struct cause stall = {
	.code = "timeout",
	.text = "One variant made no progress while the other waited. It may be caught in a loop "
		"after "
		"memory corruption, or its host may be overloaded.",
	.setting = "failure.timeout=60s",
};

static const struct cause crash = {
	.code = "crash",
	.text = "Only one variant crashed, so the fault depends on where things are in memory. "
		"That is how "
		"a memory bug looks, and an exploit built for the other variant's addresses.",
};

static const struct cause data_leak = {
	.code = "leaked-pointer",
	.text = "The bytes that differ look like an address in each variant. The program leaked a "
		"pointer: "
		"by reading past a buffer, from uninitialised memory, or by printing it on "
		"purpose.",
	.setting = SAME_DATA,
};

static const struct cause code_leak = {
	.code = "leaked-pointer",
	.text = "The bytes that differ look like an address of code or of static data in each "
		"variant. "
		"The program leaked a pointer: by reading past a buffer, from uninitialised "
		"memory, or by "
		"printing it on purpose. No layout makes such addresses equal.",
};

static const struct cause outside_change = {
	.code = "mapped-file-changed",
	.text = "A file that the program has mapped was changed from outside the run. The leader "
		"sees "
		"such a change, and a follower does not. Replace the file by renaming a new one "
		"over it, "
		"or make the change from inside the run.",
};

static const struct cause builds = {
	.code = "different-builds",
	.text = "The variants run different builds of the same file, as the build ids in the "
		"backtraces "
		"show, and these may simply behave differently. Install the same build on every "
		"host, "
		"or across instruction sets the same version. If they are, suspect corrupted "
		"memory.",
};

static const struct cause residue = {
	.code = "uninitialised",
	.text = "The outputs are equally long and differ in bytes that are not text. These may be "
		"uninitialised, such as a structure's padding, or come from beyond the end of a "
		"buffer.",
};

static const struct cause unknown = {
	.code = "unknown",
	.text = "The variants had the same input and acted differently. Either memory was "
		"corrupted, or "
		"the program depends on its addresses, as when it hashes or sorts pointers.",
	.setting = SAME_DATA,
};

static struct output text_as_output(const char *text)
{
	size_t size = strlen(text);

	return (struct output){ (const u8 *)text, 0, size, size, true };
}

static enum leak texts_leak(const char *first, const char *second)
{
	struct output a = text_as_output(first), b = text_as_output(second);
	u64 offset;

	return output_difference(&a, &b, &offset) ? addresses_differ(&a, &b, offset) : LEAK_NONE;
}

static enum leak argument_leaks(const struct evidence *evidence)
{
	struct printed_call calls[ROLE_COUNT];
	const char *texts[ROLE_COUNT];

	if (evidence->argument < 0)
		return LEAK_NONE;
	for (int role = 0; role < ROLE_COUNT; role++) {
		const Dmvx__Side *side = evidence->of[role].side;

		print_call(&calls[role], side->row, side->entry.data, side->entry.len, false);
		texts[role] = (unsigned)evidence->argument < calls[role].count
				      ? calls[role].arguments[evidence->argument]
				      : "";
	}
	enum leak leaks = texts_leak(texts[ROLE_LEADER], texts[ROLE_FOLLOWER]);

	printed_call_free(&calls[ROLE_LEADER]);
	printed_call_free(&calls[ROLE_FOLLOWER]);
	return leaks;
}

static enum leak output_leaks(const struct evidence *evidence)
{
	if (!evidence->has_offset)
		return LEAK_NONE;
	return addresses_differ(&evidence->of[ROLE_LEADER].output,
				&evidence->of[ROLE_FOLLOWER].output, evidence->offset);
}

/* The executables are each other's counterparts whatever their names. */
static const char *module_key(const Dmvx__Side *side, const Dmvx__Frame *frame)
{
	bool is_program = side->executable && strcmp(side->executable, frame->module) == 0;

	return is_program ? "" : basename(frame->module);
}

static bool has_other_build(const Dmvx__Side *side, const char *key, const char *build_id)
{
	for (size_t i = 0; i < smaller(side->n_backtrace, BACKTRACE_MAX); i++) {
		const Dmvx__Frame *frame = side->backtrace[i];

		if (frame->module && frame->build_id && strcmp(module_key(side, frame), key) == 0)
			return strcmp(frame->build_id, build_id) != 0;
	}
	return false;
}

static bool builds_differ(const Dmvx__Side *leader, const Dmvx__Side *follower)
{
	for (size_t i = 0; i < smaller(leader->n_backtrace, BACKTRACE_MAX); i++) {
		const Dmvx__Frame *frame = leader->backtrace[i];

		if (frame->module && frame->build_id &&
		    has_other_build(follower, module_key(leader, frame), frame->build_id))
			return true;
	}
	return false;
}

static bool looks_uninitialised(const struct evidence *evidence)
{
	const struct output *a = &evidence->of[ROLE_LEADER].output;
	const struct output *b = &evidence->of[ROLE_FOLLOWER].output;

	if (!evidence->has_offset || a->size != b->size)
		return false;
	for (u64 at = evidence->offset; at < smaller(a->end, b->end); at++) {
		int first = output_byte(a, at), second = output_byte(b, at);

		if (first != second && !(is_text(first) && is_text(second)))
			return true;
	}
	return false;
}

/*
 * Where the bytes went to a file, not comparing that one file gives up the least. A
 * list in a policy cannot hold a path with a comma.
 */
static struct cause narrowed(struct cause cause, const struct evidence *evidence)
{
	/* Stores through a mapping have no descriptor, and there the follower names the file. */
	const char *descriptor = evidence->of[ROLE_LEADER].side->descriptor
					 ?: evidence->of[ROLE_FOLLOWER].side->descriptor;

	if (evidence->has_offset && descriptor && descriptor[0] == '/' &&
	    strncmp(descriptor, "/dev/", strlen("/dev/")) != 0 &&
	    !strstr(descriptor, " (deleted)") && !strchr(descriptor, ',')) {
		cause.setting = UNCHECKED;
		cause.path = descriptor;
	}
	return cause;
}

struct cause likely_cause(const struct evidence *evidence)
{
	const struct testimony *leader = &evidence->of[ROLE_LEADER];
	const struct testimony *follower = &evidence->of[ROLE_FOLLOWER];

	if (evidence->kind == DMVX__DIVERGENCE__KIND__TAMPER)
		return tampering;
	if (evidence->kind == DMVX__DIVERGENCE__KIND__SANITIZER)
		return finding;
	if (evidence->mispredicted)
		return misprediction;
	if (has_crashed(leader) != has_crashed(follower))
		return crash;
	if (evidence->kind == DMVX__DIVERGENCE__KIND__TIMEOUT)
		return stall;
	enum leak leak = output_leaks(evidence) ?: argument_leaks(evidence);

	if (leak)
		return narrowed(leak == LEAK_CODE ? code_leak : data_leak, evidence);
	if (leader->side->changed_file)
		return (struct cause){ outside_change.code, outside_change.text,
				       .path = leader->side->changed_file };
	if (builds_differ(leader->side, follower->side))
		return builds;
	return narrowed(looks_uninitialised(evidence) ? residue : unknown, evidence);
}

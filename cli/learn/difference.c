/* Decides which setting, if any, may answer a divergence: the narrowest, and in doubt none. */
#include <errno.h>
#include <limits.h>
#include <signal.h>
#include <string.h>
#include <sys/stat.h>

#include "base/cleanup.h"
#include "cli/learn/learn.h"
#include "cli/log/reader.h"
#include "policy/advice.h"
#include "policy/keys.h"
#include "policy/load.h"

#define UNPROVEN "dmvx cannot know that this is benign: remove the setting unless you do."
#define NOT_TEXT "the output is not text, so it may be uninitialised or read past a buffer"

/* What the report says of a divergence. */
struct symptoms {
	char *summary, *executable, *descriptor;
	bool in_output;	      /* The variants made the same call, and wrote different bytes. */
	bool in_mapping;      /* They stored those through a shared mapping of a file. */
	const char *log;      /* "/dev/stderr" or "/dev/log", if the output went there. */
	bool on_socket;	      /* Other than the system log's. */
	bool has_address;     /* A whole one is among what differs. */
	bool among_own_files; /* In a folder where the program reads its own files back. */
	bool is_text;	      /* All that the report shows of the output is. */
	bool differs_in_text;
};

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
static void inspect_output(struct symptoms *symptoms, const char *hex, const char *other)
{
	for (size_t at = 0; at + 1 < strlen(hex); at += 2) {
		long byte = hex_byte(hex, at);
		bool shared = at + 1 < strlen(other) && hex_byte(other, at) == byte;

		if (byte < ' ' ? !byte || !strchr("\t\n\r\033", (int)byte)
			       : byte > '~' && !shared) {
			symptoms->is_text = false;
			symptoms->differs_in_text &= shared;
		}
	}
}

/* The name by which a policy exempts the log that the descriptor leads to, or NULL. */
static const char *shared_log(const char *fd, const char *descriptor)
{
	char errors[PATH_MAX + 1] = "";
	AUTO_FREE char *syslog = realpath("/dev/log", NULL);
	const char *peer = descriptor[0] == '/' ? NULL : strstr(descriptor, ", peer ");

	if (!strcmp(fd, "2") && readlink("/proc/self/fd/2", errors, PATH_MAX) > 0 &&
	    !strcmp(errors, descriptor))
		return "/dev/stderr";
	return syslog && peer && !strcmp(peer + strlen(", peer "), syslog) ? "/dev/log" : NULL;
}

/* By its folder, since the file itself may have been renamed or removed by now. */
static bool is_among_own_files(const struct lesson *lesson, const char *path)
{
	const json_t *folders = json_object_get(lesson->observation, "folders");
	AUTO_FREE char *folder = must(strndup(path, (size_t)(strrchr(path, '/') - path)));

	for (size_t i = 0; i < json_array_size(folders); i++)
		if (field_is(json_array_get(folders, i), "path", folder))
			return json_is_true(
				json_object_get(json_array_get(folders, i), "rereads_own"));
	return false;
}

static struct symptoms read_symptoms(const struct lesson *lesson)
{
	const json_t *divergence = lesson->divergence;
	const json_t *leader = variant(divergence, 0);
	AUTO_FREE char *first = field_text(json_object_get(leader, "data"), "hex");
	AUTO_FREE char *second = field_text(json_object_get(variant(divergence, 1), "data"), "hex");
	AUTO_FREE char *fd = value_text(json_array_get(json_object_get(leader, "arguments"), 0));
	struct symptoms symptoms = {
		.summary = field_text(divergence, "summary"),
		.executable = field_text(leader, "executable"),
		.descriptor = field_text(leader, "descriptor"),
		.in_output = field_is(divergence, "kind", "data"),
		.in_mapping = field_is(leader, "call_name", "mapped_stores"),
		.has_address = has_cause(divergence, "leaked-pointer"),
		.is_text = true,
		.differs_in_text = true,
	};

	/* Stores through a mapping have no descriptor, and there the follower names the file. */
	if (!*symptoms.descriptor) {
		free(symptoms.descriptor);
		symptoms.descriptor = field_text(variant(divergence, 1), "descriptor");
	}
	symptoms.among_own_files =
		symptoms.descriptor[0] == '/' && is_among_own_files(lesson, symptoms.descriptor);
	symptoms.log = shared_log(fd, symptoms.descriptor);
	symptoms.on_socket =
		!symptoms.log && (!strncmp(symptoms.descriptor, "socket", strlen("socket")) ||
				  field_is(leader, "call_name", "sendto") ||
				  field_is(leader, "call_name", "sendmsg"));
	inspect_output(&symptoms, first, second);
	inspect_output(&symptoms, second, first);
	return symptoms;
}

static void release_symptoms(struct symptoms *symptoms)
{
	free(symptoms->summary);
	free(symptoms->executable);
	free(symptoms->descriptor);
}

static bool crashed(const struct lesson *lesson)
{
	u64 number = field_count(lesson->exit, "signal");

	return field_is(lesson->divergence, "kind", "signal") ||
	       has_cause(lesson->divergence, "crash") || number == SIGSEGV || number == SIGBUS ||
	       number == SIGILL || number == SIGFPE || number == SIGABRT;
}

/* Why no setting may be switched on, or NULL. */
static const char *objection(const struct lesson *lesson, const struct symptoms *symptoms)
{
	const json_t *divergence = lesson->divergence;

	if (crashed(lesson))
		return "a variant crashed, which is how a memory bug looks";
	if (symptoms->on_socket && (symptoms->has_address || !symptoms->differs_in_text))
		return "it was on a socket, where an address or stray bytes are how a leak looks";
	if (!symptoms->has_address && !has_cause(divergence, "unknown") &&
	    !has_cause(divergence, "uninitialised"))
		return "it does not look like a harmless use of addresses";
	if (symptoms->in_output && !symptoms->on_socket && !*symptoms->descriptor)
		return "it is not known where the output went";
	return NULL;
}

/* Or it has gone: programs remove files as they end. One that had gone before has no name to list.
 */
static bool is_plain_file(const char *path)
{
	static const struct trees kernel = { "/dev\0/proc\0/sys\0" };
	struct stat status;

	if (path[0] != '/' || trees_hold(&kernel, path) || strstr(path, " (deleted)"))
		return false;
	return lstat(path, &status) ? errno == ENOENT : S_ISREG(status.st_mode);
}

/* Returns why nothing was added, or NULL. So do the functions below. */
static const char *relax(struct draft *draft, const char *section, const char *name,
			 const char *value, const char *finding)
{
	AUTO_FREE char *reason = text_format("%s " UNPROVEN, finding);
	struct error error;

	if (!draft_set(draft, section, name, value, reason,
		       key_risk(keys_find(section, name, &error), value)))
		return "a policy cannot hold the name of the file";
	complain("added %s.%s = %s. %s", section, name, value, reason);
	return NULL;
}

/* A folder that the program has removed was its scratch space, where names may never recur. */
static const char *relax_file(struct draft *draft, const char *key, const char *path,
			      const char *finding)
{
	AUTO_FREE char *folder = must(strndup(path, (size_t)(strrchr(path, '/') - path)));
	bool has_gone = *folder && access(folder, F_OK) && errno == ENOENT;

	return relax(draft, "files", key, has_gone ? folder : path, finding);
}

static bool is_helper(const struct lesson *lesson, const char *executable)
{
	const json_t *programs = json_object_get(lesson->observation, "main_programs");

	for (size_t i = 0; i < json_array_size(programs); i++) {
		AUTO_FREE char *program = value_text(json_array_get(programs, i));

		if (!strcmp(program, executable))
			return false;
	}
	return executable[0] == '/';
}

/*
 * The program's shipped policy, or the defaults. That is as strict as works, so where two settings
 * might do, it saves a run in which the stricter one would fail.
 */
static const struct policy *shipped_for(const char *executable)
{
	static struct policy shipped;
	AUTO_FREE char *name = shipped_advice(executable, NULL);
	struct policy_errors errors = { 0 };

	policy_defaults(&shipped);
	if (name)
		policy_load(&shipped, name, &errors);
	return &shipped;
}

static const char *relax_own_files(struct draft *draft, const struct symptoms *symptoms)
{
	bool mirror_may_do = draft->policy.own_files == OWN_CHECKED &&
			     shipped_for(symptoms->executable)->own_files != OWN_UNCHECKED;

	return relax(draft, "files", "own", mirror_may_do ? "mirror" : "unchecked",
		     "The program stored an address among the files that it keeps for itself.");
}

static const char *relax_layout(struct draft *draft, const struct lesson *lesson,
				const struct symptoms *symptoms)
{
	const struct policy *policy = &draft->policy;
	const char *program = symptoms->executable;
	bool helps = is_helper(lesson, program);
	/* No whole address agrees under congruent. */
	bool congruent_may_do = policy->layout == LAYOUT_DISJOINT && !symptoms->has_address &&
				shipped_for(program)->layout != LAYOUT_SAME_DATA;
	AUTO_FREE char *finding =
		text_format("%s seems to depend on its addresses (%s).",
			    helps ? "This helper" : "The program", symptoms->summary);

	if (policy->layout == LAYOUT_SAME_DATA || trees_hold(&policy->same_data_programs, program))
		return "the program has same-data already, so data addresses are not the cause";
	/* Stray bytes may be part of a pointer, and same-data would hide the leak of a whole one.
	 */
	if (!symptoms->differs_in_text && !congruent_may_do)
		return NOT_TEXT;
	if (helps && symptoms->differs_in_text)
		return relax(draft, "diversity", "same-data-programs", program, finding);
	return relax(draft, "diversity", "layout", congruent_may_do ? "congruent" : "same-data",
		     finding);
}

static const char *answer(struct draft *draft, const struct lesson *lesson,
			  const struct symptoms *symptoms)
{
	const char *why_not = objection(lesson, symptoms);

	if (why_not)
		return why_not;
	if (symptoms->in_mapping && symptoms->has_address && is_plain_file(symptoms->descriptor) &&
	    !trees_hold(&draft->policy.mirror, symptoms->descriptor))
		return relax_file(
			draft, "mirror", symptoms->descriptor,
			"The program keeps an address here, in a file that it has mapped.");
	if (symptoms->has_address && !symptoms->is_text)
		return symptoms->among_own_files && draft->policy.own_files != OWN_UNCHECKED
			       ? relax_own_files(draft, symptoms)
			       : NOT_TEXT;
	if (symptoms->in_output && symptoms->has_address &&
	    (symptoms->log || is_plain_file(symptoms->descriptor)))
		return relax_file(draft, "unchecked", symptoms->log ?: symptoms->descriptor,
				  "The program printed an address here.");
	return relax_layout(draft, lesson, symptoms);
}

bool learn_difference(struct draft *draft, const struct lesson *lesson)
{
	if (!lesson->divergence)
		return true;
	struct symptoms symptoms = read_symptoms(lesson);
	const char *why_not = answer(draft, lesson, &symptoms);

	if (why_not) {
		draft_note(draft, "Nothing is relaxed for an alarm in the run (%s): %s.",
			   symptoms.summary, why_not);
		complain("nothing is relaxed for the divergence: %s. The policy will stop the "
			 "program there; read the report",
			 why_not);
	}
	complain("the rest of the run, after the divergence, was unchecked; %slearn again with "
		 "--merge to find the next difference",
		 why_not ? "once this one is dealt with, " : "");
	release_symptoms(&symptoms);
	return !why_not;
}

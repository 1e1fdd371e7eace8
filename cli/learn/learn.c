/* dmvx policy learn: watches one run of a program, and writes the policy that the run needed. */
#include "cli/learn/learn.h"

#include <getopt.h>
#include <string.h>

#include "base/cleanup.h"
#include "cli/commands.h"
#include "cli/log/reader.h"
#include "cli/policy/policy.h"
#include "policy/load.h"

#define USAGE "dmvx policy learn [OPTION]... -- PROGRAM [ARG]..."

static const char help[] =
	"Usage: " USAGE "\n"
	"Watch PROGRAM while you put it under load, and write the policy that the run needed.\n"
	"Stop it with Ctrl-C or a signal, or let it end. A divergence does not stop it, so\n"
	"use only load that you trust.\n"
	"\n"
	"  -o, --output FILE   write a new file; default: standard output, and PROGRAM's\n"
	"                      own output goes to standard error\n"
	"  --merge             run under the policy in FILE, and append what it lacks\n"
	"  --policy FILE|NAME  run under that policy, and write one that includes it\n"
	"  --follower HOST[:PORT], --key FILE, --wait-follower DURATION, --transport KIND\n"
	"                      as for dmvx-run; default: one local follower\n"
	"\n"
	"The exit status is 0, or:\n"
	"   1  no policy was written\n"
	"  86  it was written, but the variants differed in a way that it does not allow";

struct request {
	char *file; /* With a slash, so that it is never taken for a shipped policy's name. */
	const char *base;
	bool merge, help;
	struct course course;
};

/* The caller has made room for the link's options. */
static bool parse(int argc, char **argv, struct request *request)
{
	static const struct option options[] = {
		{ "output", required_argument, NULL, 'o' },
		{ "merge", no_argument, NULL, 'm' },
		{ "policy", required_argument, NULL, 'p' },
		{ "follower", required_argument, NULL, 'l' },
		{ "key", required_argument, NULL, 'l' },
		{ "wait-follower", required_argument, NULL, 'l' },
		{ "transport", required_argument, NULL, 'l' },
		{ "help", no_argument, NULL, 'h' },
		{ 0 },
	};
	char **link_option = request->course.link_options;
	const char *file = NULL;

	for (int found, index; (found = getopt_long(argc, argv, "+:o:h", options, &index)) != -1;) {
		if (found == 'o' && !file && *optarg)
			file = optarg;
		else if (found == 'p' && !request->base && *optarg)
			request->base = optarg;
		else if (found == 'l')
			*link_option++ = text_format("--%s=%s", options[index].name, optarg);
		else if (found == 'm')
			request->merge = true;
		else if (found == 'h')
			request->help = true;
		else
			return false;
	}
	if (file)
		request->file = text_format("%s%s", strchr(file, '/') ? "" : "./", file);
	request->course.program = argv + optind;
	request->course.keeps_stdout = file;
	return request->help || optind < argc;
}

static void report_ending(const struct lesson *lesson)
{
	u64 status = field_count(lesson->exit, "status");

	if (status)
		complain("warning: the program exited with %lu; if it failed, the policy may lack "
			 "what a good run needs",
			 status);
}

static void note_turns(struct draft *draft, const struct lesson *lesson)
{
	if (json_is_true(json_object_get(lesson->observation, "takes_turns")))
		draft_note(draft,
			   "Some processes shared writable memory, so they take turns and together "
			   "use one core. replication.shared-memory = free lifts that, but raises "
			   "a false alarm if what they read there reaches a call. No run can rule "
			   "that out, so it is not set.");
}

/* The program's arguments may hold secrets, so only its name is written. */
static char *with_heading(const struct request *request, const char *body)
{
	static struct draft heading;

	draft_open(&heading);
	if (request->merge) {
		/* Two, since the file's last line may lack its own. */
		fputs("\n\n", heading.out);
		draft_comment(&heading, "Added by dmvx policy learn --merge, from a run of %s.",
			      request->course.program[0]);
	} else {
		draft_comment(&heading, "%s, as dmvx policy learn saw it in one run.",
			      request->course.program[0]);
	}
	if (request->base)
		fprintf(heading.out, "\ninclude = %s\n", request->course.policy);
	fputs(body, heading.out);
	draft_close(&heading);
	return heading.text;
}

static bool deliver(const struct request *request, const char *body, bool can_write)
{
	AUTO_FREE char *text = with_heading(request, body);

	if (!request->file)
		return fputs(text, stdout) >= 0;
	if (can_write && request->merge && !*body) {
		complain("%s already has all that this run needed", request->file);
		return true;
	}
	if (can_write && learn_file_write(request->file, request->merge, text)) {
		complain("%s %s; read it before you use it", request->merge ? "extended" : "wrote",
			 request->file);
		return true;
	}
	complain("%s is unchanged; what was learned follows on standard output", request->file);
	fputs(text, stdout);
	return false;
}

static int conclude(const struct request *request, const struct lesson *lesson)
{
	static struct draft draft;
	AUTO_FREE char *earlier = NULL;
	const char *policy = request->course.policy;
	/* Read anew, since it may have been edited during the run. */
	bool can_write = !policy || learn_file_load(policy, &draft.policy, &earlier);

	if (!earlier)
		policy_defaults(&draft.policy);
	draft.earlier = earlier;
	report_ending(lesson);
	draft_open(&draft);
	learn_level(&draft, lesson, learn_trees(&draft, lesson));
	bool settled = learn_difference(&draft, lesson);

	note_turns(&draft, lesson);
	draft_close(&draft);
	AUTO_FREE char *body = draft.text;

	if (!deliver(request, body, can_write))
		return EXIT_FAILURE;
	return settled ? EXIT_SUCCESS : STATUS_DIVERGED;
}

static int learn(struct request *request)
{
	struct lesson lesson = { 0 };
	int status = EXIT_FAILURE;

	if (request->file && !learn_file_check(request->file, request->merge))
		return status;
	if (request->base && !(request->course.policy = learn_file_includable(request->base)))
		return status;
	if (request->merge)
		request->course.policy = must(strdup(request->file));
	AUTO_FREE char *folder = lesson_make_folder();

	if (!folder)
		return status;
	if (learn_run(&request->course, folder) && lesson_read(&lesson, folder))
		status = conclude(request, &lesson);
	lesson_release(&lesson, folder);
	return status;
}

static void release(struct request *request)
{
	for (char **option = request->course.link_options; *option; option++)
		free(*option);
	free(request->course.link_options);
	free(request->course.policy);
	free(request->file);
}

int policy_learn(int argc, char **argv)
{
	struct request request = { .course.link_options =
					   must(calloc((size_t)argc, sizeof(char *))) };
	int status = EXIT_USAGE;

	if (!parse(argc, argv, &request))
		complain("usage: " USAGE);
	else if (request.help)
		status = puts(help) < 0 ? EXIT_FAILURE : EXIT_SUCCESS;
	else if (request.merge && !request.file)
		complain("--merge needs -o FILE, the policy to extend");
	else if (request.merge && request.base)
		complain("--merge runs under FILE, so leave out --policy; FILE can include others");
	else
		status = learn(&request);
	release(&request);
	return status;
}

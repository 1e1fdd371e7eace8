/* The checks that dmvx-run itself makes, in short runs with a log of their own. */
#include <errno.h>
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "cli/doctor/doctor.h"
#include "cli/log/reader.h"
#include "cli/run/run.h"

#define WORDS_MAX 16
#define SPEAKER "dmvx-run"

struct trial {
	bool only_load; /* The loader maps the program's libraries, and runs none of it. */
	bool passed;
	bool cpuid_open, diverged;
	struct error complaint; /* From standard error, else how it ended. */
	struct error refusal;	/* The first that a follower made. */
};

static void take_event(json_t *event, void *context)
{
	struct trial *trial = context;
	AUTO_FREE char *message = field_text(event, "message");

	trial->cpuid_open |= strstr(message, "cannot trap cpuid") != NULL;
	trial->diverged |= field_is(event, "event", "divergence");
	if (!*trial->refusal.text && !strncmp(message, "follower ", strlen("follower ")))
		fail(&trial->refusal, "%s", message);
}

/*
 * As for ldd, the variable makes the loader map every library and exit, and the monitors compare
 * each as it is mapped. dmvx-run's own loader would obey it too, so this process does that
 * command's work itself. Going through env would need env on the follower's --allow list.
 */
static _Noreturn void lead_loading(int count, char **words)
{
	static struct policy policy;
	struct launch launch = { 0 };
	struct run_extras extras;
	struct error error = { "out of memory" };

	program_invocation_short_name = SPEAKER;
	optind = 0; /* getopt has already read the words of doctor itself. */
	if (setenv("LD_TRACE_LOADED_OBJECTS", "1", true) ||
	    !run_parse(count, words, &launch, &extras, &policy, &error)) {
		complain("%s", error.text);
		_exit(STATUS_CANNOT_START);
	}
	launch.program = launch.arguments[0];
	monitor_lead(&launch);
}

static _Noreturn void become_dmvx_run(const struct trial *trial, const char *const words[],
				      const char *log, int errors)
{
	const char *all[WORDS_MAX] = { home_path("bin/dmvx-run"), "--name=dmvx-doctor", "--log",
				       log };
	int null = open("/dev/null", O_RDWR), count = 4;

	while (*words)
		all[count++] = *words++;
	dup2(errors, STDERR_FILENO);
	dup2(null, STDIN_FILENO);
	dup2(null, STDOUT_FILENO);
	if (trial->only_load)
		lead_loading(count, (char **)all);
	execv(all[0], (char *const *)all);
	dprintf(STDERR_FILENO, "cannot run %s: %m; reinstall dmvx", all[0]);
	_exit(STATUS_CANNOT_START);
}

static void read_complaint(struct trial *trial, int errors, int status)
{
	char text[sizeof(trial->complaint.text)] = "";
	size_t skip = strlen(SPEAKER ": ");

	if (pread(errors, text, sizeof(text) - 1, 0) > 0)
		fail(&trial->complaint, "%s",
		     strtok(text + (strncmp(text, SPEAKER ": ", skip) ? 0 : skip), "\n") ?: "");
	else if (WIFSIGNALED(status))
		fail(&trial->complaint, "dmvx-run ended by SIG%s", sigabbrev_np(WTERMSIG(status)));
	else
		fail(&trial->complaint, "dmvx-run ended with status %d", WEXITSTATUS(status));
}

static void run_trial(struct trial *trial, const char *const words[])
{
	AUTO_FREE char *log = text_format("%s/dmvx-doctor-XXXXXX", getenv("TMPDIR") ?: P_tmpdir);
	AUTO_CLOSE int errors = memfd_create("dmvx-doctor", MFD_CLOEXEC);
	AUTO_CLOSE int made = mkostemp(log, O_CLOEXEC);
	int status;

	if (made < 0) {
		fail(&trial->complaint, "cannot create %s: %s; set TMPDIR", log, strerror(errno));
		return;
	}
	pid_t pid = fork();

	if (!pid)
		become_dmvx_run(trial, words, log, errors);
	if (pid < 0 || waitpid(pid, &status, 0) < 0) {
		fail(&trial->complaint, "cannot start dmvx-run: %s", strerror(errno));
	} else {
		read_complaint(trial, errors, status);
		trial->passed =
			events_read(log, take_event, trial) && !status && !*trial->refusal.text;
	}
	unlink(log);
}

static void report_cpuid(const struct trial *trial, const char *hosts)
{
	if (!trial->cpuid_open)
		doctor_say(FINDING_OK, "cpuid", "can be trapped on %s", hosts);
	else
		doctor_say(FINDING_WARNING, "cpuid",
			   "cannot be trapped on %s, so a program that uses rdrand will diverge; "
			   "use a processor and hypervisor with cpuid faulting",
			   hosts);
}

bool doctor_check_trial(void)
{
	AUTO_FREE char *self = home_path("bin/dmvx");
	struct trial trial = { 0 };

	run_trial(&trial, (const char *[]){ "--", self, "--version", NULL });
	if (!trial.passed)
		return doctor_say(FINDING_FAILED, "trial", "%s", trial.complaint.text);
	doctor_say(FINDING_OK, "trial", "a program ran with a local follower");
	report_cpuid(&trial, "this host");
	return true;
}

/* The list that the loader prints has addresses, so its writes are denied. RDMA is checked apart.
 */
void doctor_check_builds(const struct patient *patient, const char *path)
{
	struct trial trial = { .only_load = true };

	run_trial(&trial, (const char *[]){ "--follower", patient->follower, "--key",
					    patient->key_file, "--transport=tcp",
					    "--set=calls.deny=writev", "--", path, NULL });
	if (trial.passed) {
		doctor_say(
			FINDING_OK, "builds",
			"the follower allows %s, and has the same builds of it and its libraries",
			path);
		report_cpuid(&trial, "both hosts");
	} else if (trial.diverged && !*trial.refusal.text) {
		doctor_say(FINDING_FAILED, "builds",
			   "one host loads a library that the other does not; compare \"ldd %s\" "
			   "on both, and install what is missing",
			   path);
	} else {
		doctor_say(FINDING_FAILED, "builds", "%s",
			   *trial.refusal.text ? trial.refusal.text : trial.complaint.text);
	}
}

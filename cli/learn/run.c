/* Runs the program under dmvx-run, passes signals on, and waits for the last of its processes. */
#include <dirent.h>
#include <search.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>

#include "base/cleanup.h"
#include "base/home.h"
#include "base/proc-stat.h"
#include "cli/learn/learn.h"

/* The highest level keeps the run fast. The monitor still counts every call, by samples. */
static const char *const settings[] = {
	"--set=monitor.level=process",
	"--set=monitor.checking=strict",
	"--set=failure.on-divergence=detach",
	"--set=failure.on-follower-loss=stop",
	"--set=log.data=excerpt",
};

static const int passed_on[] = { SIGINT, SIGTERM, SIGHUP, SIGQUIT, SIGUSR1, SIGUSR2 };

struct family {
	pid_t first; /* 0 once it has ended. */
	bool stopping, announced;
	void *stopped; /* The pids that have been asked to stop, as a search tree. */
};

static size_t count_words(char *const words[])
{
	size_t count = 0;

	while (words[count])
		count++;
	return count;
}

static _Noreturn void become_dmvx_run(const struct course *course, const char *folder)
{
	size_t count = count_words(course->program), options = count_words(course->link_options);
	const char **words = must(calloc(count + options + COUNT_OF(settings) + 9, sizeof(*words)));
	size_t used = 0;

	words[used++] = home_path("bin/dmvx-run");
	words[used++] = "--log";
	words[used++] = lesson_log(folder);
	words[used++] = "--observe";
	words[used++] = lesson_observation(folder);
	if (course->policy)
		words[used++] = text_format("--policy=%s", course->policy);
	for (size_t i = 0; i < options; i++)
		words[used++] = course->link_options[i];
	for (size_t i = 0; i < COUNT_OF(settings); i++)
		words[used++] = settings[i];
	words[used++] = "--";
	memcpy(words + used, course->program, count * sizeof(*words));
	execv(words[0], (char *const *)words);
	complain("cannot run %s: %m", words[0]);
	_exit(STATUS_CANNOT_START);
}

/* The monitor is adopted too, but only the program's processes are traced. */
static bool is_adopted(pid_t pid)
{
	return proc_stat(pid, STAT_PARENT) == (u64)getpid() && proc_tracer(pid) &&
	       !(proc_stat(pid, STAT_FLAGS) & STAT_EXITING);
}

static int compare_pids(const void *a, const void *b)
{
	return (int)((intptr_t)a - (intptr_t)b);
}

/* Only this process can reap them, so their pids cannot have passed to strangers. */
static unsigned signal_adopted(struct family *family, int number)
{
	DIR *all = opendir("/proc");
	unsigned count = 0;

	for (struct dirent *entry; all && (entry = readdir(all));) {
		intptr_t pid = strtol(entry->d_name, NULL, 10);

		if (pid <= 0 || pid == family->first || !is_adopted((pid_t)pid))
			continue;
		count++;
		if (number == SIGTERM && tfind((void *)pid, &family->stopped, compare_pids))
			continue;
		if (number == SIGTERM)
			must(tsearch((void *)pid, &family->stopped, compare_pids));
		kill((pid_t)pid, number);
	}
	if (all)
		closedir(all);
	return count;
}

static void keep_pid(void *pid)
{
	(void)pid;
}

static void forget_stopped(struct family *family)
{
	tdestroy(family->stopped, keep_pid);
	family->stopped = NULL;
}

/* A server may signal its whole process group, which this process is in. */
static bool is_from_program(const siginfo_t *info)
{
	return info->si_code == SI_USER && info->si_pid && proc_tracer(info->si_pid) &&
	       getpgid(info->si_pid) == getpgrp();
}

/* Daemons often ignore SIGINT, so they are stopped with SIGTERM. */
static void pass_on(struct family *family, const siginfo_t *info)
{
	bool stops = info->si_signo == SIGINT || info->si_signo == SIGTERM;
	/* The terminal has sent it to the whole group, and a second one can mean "hurry". */
	bool has_it = info->si_code == SI_KERNEL && info->si_signo != SIGHUP &&
		      getpgid(family->first) == getpgrp();

	if (family->first && !has_it)
		kill(family->first, info->si_signo);
	family->stopping |= stops;
	forget_stopped(family);
	signal_adopted(family, stops ? SIGTERM : info->si_signo);
}

/* False once no child is left. */
static bool reap(struct family *family)
{
	pid_t pid;

	while ((pid = waitpid(-1, NULL, WNOHANG | __WALL)) > 0)
		if (pid == family->first)
			family->first = 0;
	if (pid < 0)
		return false;
	if (family->stopping) {
		/* A wrapper that has died of the signal leaves its children behind. */
		signal_adopted(family, SIGTERM);
	} else if (!family->first && !family->announced && signal_adopted(family, 0)) {
		complain("the program goes on in the background, and is still watched; stop it as "
			 "usual, or with Ctrl-C here");
		family->announced = true;
	}
	return true;
}

static void await_family(pid_t first, const sigset_t *awaited)
{
	struct family family = { .first = first };
	siginfo_t info;

	while (reap(&family))
		if (sigwaitinfo(awaited, &info) > 0 && info.si_signo != SIGCHLD &&
		    !is_from_program(&info))
			pass_on(&family, &info);
	forget_stopped(&family);
}

/* The signals stay blocked, so that one Ctrl-C too many cannot cost the run's result. */
bool learn_run(const struct course *course, const char *folder)
{
	sigset_t awaited, before;

	sigemptyset(&awaited);
	sigaddset(&awaited, SIGCHLD);
	for (size_t i = 0; i < COUNT_OF(passed_on); i++)
		sigaddset(&awaited, passed_on[i]);
	sigprocmask(SIG_BLOCK, &awaited, &before);
	signal(SIGCHLD, SIG_DFL);
	complain("watching %s; apply your load, then stop it", course->program[0]);
	/* As a subreaper this process inherits the monitor, and whatever daemonises. */
	pid_t first = prctl(PR_SET_CHILD_SUBREAPER, 1) ? -1 : fork();

	if (first < 0) {
		complain("cannot start dmvx-run: %m");
		return false;
	}
	if (!first) {
		/* A script's background job ignores it, and could not be stopped with it. */
		signal(SIGINT, SIG_DFL);
		sigprocmask(SIG_SETMASK, &before, NULL);
		if (!course->keeps_stdout)
			dup2(STDERR_FILENO, STDOUT_FILENO);
		become_dmvx_run(course, folder);
	}
	/* Ctrl-C may also end a "| tee" that reads the messages. */
	signal(SIGPIPE, SIG_IGN);
	await_family(first, &awaited);
	return true;
}

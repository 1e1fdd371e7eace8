/* The source of a run's metrics: it finds the run's status socket, and asks it at each scrape. */
#include <pthread.h>
#include <string.h>
#include <sys/file.h>

#include "base/cleanup.h"
#include "cli/exporter/exporter.h"
#include "cli/log/reader.h"
#include "cli/metrics/protocol.h"
#include "cli/status/status.h"

/* A run's id is made after we have started, so this is all that we know of ours. */
static struct {
	pid_t launcher;
	const char *name;
	time_t since;
} wanted;

static pid_t parent_of(pid_t pid)
{
	AUTO_FREE char *path = text_format("/proc/%d/status", pid);
	AUTO_FCLOSE FILE *status = fopen(path, "re");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if (!strncmp(line, "PPid:", strlen("PPid:")))
			return (pid_t)strtol(line + strlen("PPid:"), NULL, 10);
	return 0;
}

/* dmvx-run becomes the program or, as a container's first process, its parent. */
static bool may_be_ours(const json_t *run)
{
	pid_t pid = (pid_t)field_count(run, "pid");

	return field_count(run, "uid") == geteuid() &&
	       field_count(run, "started") >= (u64)wanted.since &&
	       (!pid || pid == wanted.launcher || parent_of(pid) == wanted.launcher);
}

/* A program that has daemonised has no pid. Ours is then the first of its name since we began. */
static u64 doubt(const json_t *run)
{
	return field_count(run, "pid") ? 0 : field_count(run, "started");
}

static json_t *find_run(void)
{
	json_t *runs = must(json_array()), *run, *best = NULL;
	size_t i;

	status_collect(runs, wanted.name);
	json_array_foreach (runs, i, run)
		if (may_be_ours(run) && (!best || doubt(run) < doubt(best)))
			best = run;
	json_incref(best);
	json_decref(runs);
	return best;
}

/* While no monitor answers, as before the program starts, the list of runs is empty. */
static void print_run(FILE *out)
{
	static json_t *run;
	json_t *runs = must(json_array()), *last = run;

	/* A search asks every monitor, and would wait for any that is stopped. */
	run = (last ? status_refresh(last) : NULL) ?: find_run();
	json_decref(last);
	if (run)
		json_array_append(runs, run);
	status_write_metrics(out, runs);
	json_decref(runs);
}

static void *end_with_run(void *unused)
{
	(void)unused;
	flock(METRICS_LIFELINE, LOCK_SH);
	_exit(EXIT_SUCCESS);
}

void relay_serve(int server, pid_t launcher, const char *name, time_t since)
{
	pthread_t watcher;

	wanted.launcher = launcher;
	wanted.name = name;
	wanted.since = since;
	if (!pthread_create(&watcher, NULL, end_with_run, NULL))
		while (metrics_answer(server, print_run))
			;
	_exit(EXIT_FAILURE);
}

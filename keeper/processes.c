/* The program's processes, as /proc shows them. */
#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>

#include "base/proc-stat.h"
#include "keeper/internal.h"

static struct process_list remembered;

static bool read_proc(pid_t pid, const char *name, char *text, size_t room)
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", pid, name);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC);
	ssize_t size = fd < 0 ? -1 : read(fd, text, room - 1);

	text[size > 0 ? size : 0] = '\0';
	return size > 0;
}

bool processes_include(pid_t pid)
{
	return keeper.monitor && proc_tracer(pid) == keeper.monitor;
}

struct process_list processes_list(void)
{
	struct process_list list = { 0 };
	DIR *folder = keeper.monitor ? opendir("/proc") : NULL;

	for (struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid > 0 && processes_include(pid)) {
			list.pids = must(reallocarray(list.pids, list.count + 1, sizeof(pid)));
			list.pids[list.count++] = pid;
		}
	}
	if (folder)
		closedir(folder);
	return list;
}

pid_t processes_oldest_child(void)
{
	struct process_list list = processes_list();
	u64 earliest = UINT64_MAX;
	pid_t oldest = 0;

	for (size_t i = 0; i < list.count; i++) {
		u64 born = proc_stat(list.pids[i], STAT_START_TIME);

		if (born < earliest && proc_stat(list.pids[i], STAT_PARENT) == (u64)getpid()) {
			earliest = born;
			oldest = list.pids[i];
		}
	}
	free(list.pids);
	return oldest;
}

void processes_signal(int number)
{
	struct process_list list = processes_list();

	for (size_t i = 0; i < list.count; i++)
		kill(list.pids[i], number);
	free(list.pids);
}

void processes_each_fd(pid_t pid, void (*visit)(pid_t pid, int fd, const char *target, void *with),
		       void *with)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd", pid);
	DIR *folder = opendir(path);

	if (!folder)
		return;
	for (struct dirent *entry; (entry = readdir(folder));) {
		char target[64] = "";

		if (readlinkat(dirfd(folder), entry->d_name, target, sizeof(target) - 1) > 0)
			visit(pid, (int)strtol(entry->d_name, NULL, 10), target, with);
	}
	closedir(folder);
}

void processes_remember(void)
{
	free(remembered.pids);
	remembered = processes_list();
}

bool processes_linger(void)
{
	for (size_t i = 0; i < remembered.count; i++)
		if (!kill(remembered.pids[i], 0))
			return true;
	return false;
}

/* The pid in a regular file that holds nothing else, or 0. Nothing else is ever opened. */
static pid_t pid_in_file(int folder, const char *name)
{
	AUTO_CLOSE int found = openat(folder, name, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	AUTO_FREE char *link = text_format("fd/%d", found);
	struct stat status;
	char text[16], *end;

	if (fstat(found, &status) || !S_ISREG(status.st_mode) ||
	    status.st_size >= (off_t)sizeof(text) || !read_proc(getpid(), link, text, sizeof(text)))
		return 0;
	long pid = strtol(text, &end, 10);

	return pid > 0 && pid < INT_MAX && !end[strspn(end, " \n")] ? (pid_t)pid : 0;
}

void processes_remove_pid_file(const struct letter *create)
{
	AUTO_FREE char *path = path_in_task(create->tid, create->value, create->body);
	AUTO_FREE char *above = must(strndup(path, (size_t)(basename(path) - path)));
	AUTO_CLOSE int folder = open(above, O_PATH | O_DIRECTORY | O_CLOEXEC);
	pid_t pid = pid_in_file(folder, basename(path));

	for (size_t i = 0; pid && i < remembered.count; i++)
		if (remembered.pids[i] == pid && kill(pid, 0))
			unlinkat(folder, basename(path), 0);
}

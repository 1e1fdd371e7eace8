/*
 * Works out how a kept socket takes the place of the one that the program is binding. The program
 * may have duplicated that, or added it to an epoll set.
 */
#include <fcntl.h>
#include <string.h>

#include "keeper/internal.h"

#define STEPS_MAX (LETTER_BODY_MAX / sizeof(struct splice))

struct scan {
	ino_t inode;
	char target[32]; /* Of a link to that socket. */
	struct splice *steps;
	size_t count;
};

static struct scan scan_for(ino_t inode)
{
	struct scan scan = { .inode = inode };

	snprintf(scan.target, sizeof(scan.target), "socket:[%lu]", inode);
	return scan;
}

static void add_step(struct scan *scan, struct splice step)
{
	scan->steps = must(reallocarray(scan->steps, scan->count + 1, sizeof(step)));
	scan->steps[scan->count++] = step;
}

static FILE *open_details(pid_t pid, int fd)
{
	AUTO_FREE char *path = text_format("/proc/%d/fdinfo/%d", pid, fd);

	return fopen(path, "re");
}

static u64 number_after(const char *line, const char *key, int base)
{
	const char *at = strstr(line, key);

	return at ? strtoull(at + strlen(key), NULL, base) : 0;
}

static void note_duplicate(pid_t pid, int fd, const char *target, void *with)
{
	struct scan *scan = with;
	u64 flags = 0;
	char line[256];

	if (strcmp(target, scan->target) != 0)
		return;
	AUTO_FCLOSE FILE *details = open_details(pid, fd);

	while (details && fgets(line, sizeof(line), details))
		flags |= number_after(line, "flags:", 8);
	add_step(scan, (struct splice){ .fd = fd, .epoll = -1, .flags = (int)(flags & O_CLOEXEC) });
}

/* The kernel's word for each is dmvx's token, and must stay that. */
static void note_registrations(pid_t pid, int fd, const char *target, void *with)
{
	struct scan *scan = with;
	char line[256];

	if (strcmp(target, "anon_inode:[eventpoll]") != 0)
		return;
	AUTO_FCLOSE FILE *details = open_details(pid, fd);

	while (details && fgets(line, sizeof(line), details)) {
		struct splice step = { .fd = (int)number_after(line, "tfd:", 10), .epoll = fd };
		bool names_duplicate = false;

		for (size_t i = 0; i < scan->count; i++)
			names_duplicate |= scan->steps[i].fd == step.fd;
		step.event.events = (u32)number_after(line, "events:", 16);
		step.event.data.u64 = number_after(line, "data:", 16);
		if (names_duplicate && number_after(line, " ino:", 16) == scan->inode &&
		    strstr(line, "tfd:"))
			add_step(scan, step);
	}
}

bool splice_is_held(ino_t inode, pid_t except)
{
	struct process_list list = processes_list();
	struct scan scan = scan_for(inode);

	for (size_t i = 0; i < list.count; i++)
		if (list.pids[i] != except)
			processes_each_fd(list.pids[i], note_duplicate, &scan);
	free(list.pids);
	free(scan.steps);
	return scan.count;
}

bool splice_is_inherited(ino_t inode)
{
	struct scan scan = scan_for(inode);
	bool inherited = false;

	processes_each_fd(getpid(), note_duplicate, &scan);
	for (size_t i = 0; i < scan.count; i++)
		inherited |= !scan.steps[i].flags;
	free(scan.steps);
	return inherited;
}

/* False if another process has the new socket too, since that would be left with it, unbound. */
bool splice_plan(pid_t pid, ino_t fresh, struct letter *reply)
{
	struct scan scan = scan_for(fresh);

	processes_each_fd(pid, note_duplicate, &scan);
	processes_each_fd(pid, note_registrations, &scan);
	if (!scan.count || scan.count > STEPS_MAX || splice_is_held(fresh, pid)) {
		free(scan.steps);
		return false;
	}
	reply->body = scan.steps;
	reply->size = (u32)(scan.count * sizeof(*scan.steps));
	return true;
}

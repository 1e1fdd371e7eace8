/*
 * Changes from outside the run. They reach the leader's file and not the followers' copies, just as
 * a store by the leader alone would, and only the kernel can tell the two apart. inotify reports
 * every write, but no store: a process that stores shows by opening and closing the file, or by
 * still having it mapped. inotify does not say who acted, so the monitor empties its queue before
 * and after each of the run's own calls that would show there.
 */
#include <dirent.h>
#include <errno.h>
#include <sys/inotify.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "monitor/mapped/internal.h"

static LIST_HEAD(, mapped_file) watched;
static int events = -1;

static void note_change(struct mapped_file *file)
{
	file->doubt = file->doubt ?: DOUBT_CHANGED;
}

void outside_watch(struct mapped_file *file)
{
	if (file->fd < 0)
		return;
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", file->fd);

	if (events < 0)
		events = inotify_init1(IN_NONBLOCK | IN_CLOEXEC);
	if (events >= 0)
		file->watch = inotify_add_watch(events, path, IN_MODIFY | IN_OPEN | IN_CLOSE_WRITE);
	if (file->watch >= 0) {
		LIST_INSERT_HEAD(&watched, file, link);
		return;
	}
	notice("stores to a mapped file are checked only for addresses: inotify fails with %s; "
	       "check the limits in /proc/sys/fs/inotify",
	       strerrorname_np(errno));
	note_change(file);
}

void outside_unwatch(struct mapped_file *file)
{
	if (file->watch < 0)
		return;
	inotify_rm_watch(events, file->watch);
	LIST_REMOVE(file, link);
	file->watch = -1;
}

static void note_event(struct mapped_file *file, u32 mask)
{
	/* The file is gone for good, and its inode's number may be given to another. */
	if (mask & IN_IGNORED) {
		mapped_file_drop(file);
		mapped_file_forget_stores(file);
	}
	file->opened_outside |= !!(mask & IN_OPEN);
	if (mask & (IN_MODIFY | IN_Q_OVERFLOW) || (mask & IN_CLOSE_WRITE && file->opened_outside))
		note_change(file);
}

void outside_catch_up_after(struct mapped_file *own)
{
	struct inotify_event event;
	struct mapped_file *file, *next;

	/* An event on a file has no name after it. */
	while (!LIST_EMPTY(&watched) && read(events, &event, sizeof(event)) == sizeof(event)) {
		LIST_FOREACH_SAFE (file, &watched, link, next)
			if (file->watch == event.wd || event.mask & IN_Q_OVERFLOW)
				note_event(file,
					   event.mask & ~(file == own ? IN_MODIFY | IN_OPEN : 0U));
	}
}

bool outside_is_watched(void)
{
	return !LIST_EMPTY(&watched);
}

void outside_catch_up(void)
{
	outside_catch_up_after(NULL);
}

static bool maps_for_writing(pid_t pid, const struct mapped_file *file)
{
	AUTO_FREE char *path = text_format("/proc/%d/maps", pid), *line = NULL;
	AUTO_FREE char *place = text_format(" %02x:%02x %lu ", major(file->identity[0]),
					    minor(file->identity[0]), file->identity[1]);
	AUTO_FCLOSE FILE *maps = fopen(path, "re");
	size_t room = 0;

	while (maps && getline(&line, &room, maps) >= 0)
		if (strstr(line, place) && (strstr(line, "w-s ") || strstr(line, "wxs ")))
			return true;
	return false;
}

/* It reads every process's maps, so it is for when a difference has been found. */
void outside_search(struct mapped_file *file)
{
	DIR *processes = file->doubt ? NULL : opendir("/proc");
	const struct dirent *entry;

	while (processes && !file->doubt && (entry = readdir(processes))) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);

		if (pid && !task_find(pid) && maps_for_writing(pid, file))
			note_change(file);
	}
	if (processes)
		closedir(processes);
	/* Last, since a write shows in the file a moment before it is reported. */
	outside_catch_up();
}

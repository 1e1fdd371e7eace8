/*
 * The files in a process's /proc folder that hold its addresses. For this folder.
 *
 * The leader's monitor reads such a file and blanks every address. Only that text is recorded. If
 * the process belongs to the run, each variant's monitor then fills in its own variant's addresses.
 */
#pragma once

#include "monitor/tasks/task.h"

struct proc_file {
	const char *name;
	/* Writes the kernel's text without its addresses. */
	void (*blank)(FILE *out, char *text);
	/* Writes the blanked text with the subject's addresses. If NULL, it stays blank. */
	void (*fill)(FILE *out, char *blanked, const struct task *subject);
	bool fills_only_own; /* It stays blank for any process but the reader's. */
	/* In place of "blank", for a file that shows what dmvx has changed. The subject may be
	 * NULL. */
	void (*correct)(FILE *out, char *text, const struct task *subject);
};

static inline bool proc_file_is_refused(const struct proc_file *file)
{
	return !file->blank && !file->correct;
}

/* NULL for a file that holds no address. */
const struct proc_file *proc_file_named(const char *name);

/* The same for a descriptor of the leader's. "subject" gets the id of the task that it describes.
 */
const struct proc_file *proc_file_behind(struct task *task, u64 fd, pid_t *subject);

/* Everything from the start, whatever the descriptor's position. NULL leaves errno set. */
char *proc_read_whole(struct task *task, int fd);

/* What a file of the task's own folder says in this variant, for the caller to free. */
char *proc_read_own(const struct task *task, const char *name);

/* proc-maps.c: the files that list mappings. */
void maps_blank(FILE *out, char *text);
void maps_blank_whole(FILE *out, char *text);
void maps_fill(FILE *out, char *blanked, const struct task *subject);
void smaps_fill(FILE *out, char *blanked, const struct task *subject);

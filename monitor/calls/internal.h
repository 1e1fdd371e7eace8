/* What the files of this folder share. */
#pragma once

#include <sys/stat.h>

#include "monitor/calls/calls.h"
#include "monitor/image/image.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"
#include "monitor/tasks/window.h"

extern struct calls_setup calls;

extern const struct hooks clone_hooks, vfork_done_hooks, exec_hooks, exit_hooks, mmap_hooks,
	mprotect_hooks, library_hooks, open_hooks, changes_hooks, dup_to_hooks, close_range_hooks,
	rdtsc_hooks, table_full_hooks;

void hook_pass_turn(struct task *task, Dmvx__Annex *annex);
void hook_execute_too(struct task *task, const Dmvx__Annex *annex);

void signal_note_mask(struct task *task);
void descriptors_reclassify(struct task *task);
void descriptors_list(struct task *task, Dmvx__NewImage *image);

u32 mapped_file_number(const struct stat *status, bool add);
int copy_open(u32 file, bool create);

/* For an open that has succeeded. The leader has no copy, and passes NULL. */
void mirror_propose(struct task *task, const char *target, Dmvx__Annex *annex);
void mirror_opened(struct task *task, const Dmvx__MirroredFile *file,
		   s64 (*copy)(struct task *, const Dmvx__MirroredFile *));
s64 mirror_give_copy(struct task *task, const Dmvx__MirroredFile *file);

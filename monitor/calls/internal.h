/* What the files of this folder share. */
#pragma once

#include <sys/signalfd.h>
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

extern const struct hooks read_hooks, queue_hooks, await_signal_hooks, limit_hooks, lock_all_hooks,
	unlock_all_hooks, epoll_hooks, futex_hooks, get_all_hooks, set_all_hooks;

void hook_pass_turn(struct task *task, Dmvx__Annex *annex);
void hook_execute_too(struct task *task, const Dmvx__Annex *annex);

bool shares_writable_memory(struct task *task);
void signal_note_mask(struct task *task);
u32 descriptor_flags(struct task *task, u64 fd);
bool exit_ends_process(const struct task *task);
void descriptors_list(struct task *task, Dmvx__NewImage *image);

/* Whether the monitor must see the writes to a descriptor, which is given as its link in /proc. */
bool written_may_be_code(const char *link, const struct stat *status);

/* After a call that has changed a file. */
void written_lead(struct task *task, Dmvx__Annex *annex);
void written_follow(struct task *task, const Dmvx__Annex *annex);
u64 written_offset(const struct call *call, int fd, u64 file_size);

/* At an exec, for the limits that decide private calls. */
void limits_describe(struct task *task, Dmvx__NewImage *image);
void limits_take_leaders(struct task *task, const Dmvx__NewImage *image);

/* Copies into the buffers of the read in hand. Returns how much they took, or an error. */
s64 read_buffers_fill(struct task *task, const void *bytes, u64 size);

/* A read or a seek of a file in /proc that holds addresses: recorded, or else private. */
void text_lead(struct task *task, Dmvx__Annex *annex);
void text_adopt(struct task *task, const Dmvx__ProcText *sent);
bool text_read_privately(struct task *task);

/* Gives a signal that the run queued for itself what this variant's sender put in it. */
bool queued_restore(siginfo_t *info);

/* For what a signalfd gave: in the leader before it is recorded, and then in every variant. */
void signalfd_blank(struct task *task, struct signalfd_siginfo *signal);
void signalfd_fill(struct task *task, struct signalfd_siginfo *signal);

/* For an open that has succeeded. The leader has no copy, and passes NULL. */
void mirror_propose(struct task *task, const char *target, Dmvx__Annex *annex);
void mirror_opened(struct task *task, const Dmvx__MirroredFile *file,
		   s64 (*copy)(struct task *, const Dmvx__MirroredFile *));
s64 mirror_give_copy(struct task *task, const Dmvx__MirroredFile *file);

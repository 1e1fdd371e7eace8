/*
 * Mapped files. The leader's variant maps the real file and a follower's maps a copy. This folder
 * knows which files those are, where each process has them, and which parts it can store to.
 */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

/* The most of a file that is mapped or compared at once. */
#define MAPPED_SIZE_MAX GIB

/* What the leader knows that makes a difference between a file and a copy no divergence. */
enum doubt {
	DOUBT_NONE,
	DOUBT_CHANGED,	 /* It has been changed in a way that the followers have not repeated. */
	DOUBT_UNORDERED, /* The variants may not have got equally far with their stores. */
};

/* The leader's. */
struct mapped_file {
	u32 number; /* Counts the files that the run maps. */
	int fd;	    /* Open while it has users. */
	struct count users;
	bool kept; /* As the followers have been told for their copies. */
	u64 identity[2];
	struct range *exposed; /* The parts that have been mapped for writing. */
	size_t exposed_count;
	int watch;
	bool opened_outside, sent_out;
	enum doubt doubt;
	LIST_ENTRY(mapped_file) link;
};

/* A follower's. */
struct copy {
	u32 number;
	int fd;
	bool kept; /* Even if nothing maps it, since it may hold this variant's pointers. */
	bool used; /* At the last sweep. */
	LIST_ENTRY(copy) link;
};

/* One mapping of a file in a process. */
struct view {
	struct range range;
	u64 offset;
	u32 file;
	bool shared, writable, stays_at_fork, is_segment;

	/*
	 * It is shared and could be written, so every call that changes it traps. Any other view
	 * may have been unmapped without the monitor knowing.
	 */
	bool watched;
	TAILQ_ENTRY(view) link;
};

static inline struct range range_common(struct range a, struct range b)
{
	u64 start = larger(a.start, b.start);

	return (struct range){ start, larger(start, smaller(a.end, b.end)) };
}

static inline u64 range_size(struct range range)
{
	return range.end - range.start;
}

/* Where that part of the address space lies in the view's file. */
static inline struct range view_in_file(const struct view *view, struct range addresses)
{
	struct range part = range_common(view->range, addresses);
	u64 start = view->offset + (part.start - view->range.start);

	return (struct range){ start, start + range_size(part) };
}

#define EVERYTHING ((struct range){ 0, INT64_MAX })

/* files.c. A lookup gives NULL for a file that has never been mapped. */
struct mapped_file *mapped_file_numbered(u32 number);
struct mapped_file *mapped_file_of(const struct stat *status, bool add);
struct mapped_file *mapped_file_at(const struct task *task, u64 fd);
struct mapped_file *mapped_segment(int id);

/* What the file map says of a descriptor with that status. */
u32 mapped_file_flags(const struct stat *status);
bool mapped_files_exist(void);
void mapped_files_tell(struct group *group);

/* The leader's. Each hold must be released. A descriptor of -1 will do for memory without one. */
void mapped_file_hold(struct mapped_file *file, int fd);
void mapped_file_release(struct mapped_file *file);
void mapped_file_expose(struct mapped_file *file, struct range part);

/* The followers need no longer keep their copies. They are told at the next mapping. */
void mapped_file_drop(struct mapped_file *file);
u32 *mapped_files_dropped(struct task *task, size_t *count);

/* The same file with a position of its own, for reading; or -1. */
int open_anew(int fd);

/* outside.c: the leader finds out whether anybody else changes an exposed file. */
void outside_catch_up(void);

/* As that, but what has happened to this file since then was the run's own doing. */
void outside_catch_up_after(struct mapped_file *own);
bool outside_is_watched(void);
void outside_search(struct mapped_file *file);

/* copies.c: a follower's. These give NULL if there is no such copy, or no room for one. */
struct copy *copy_find(u32 number);
struct copy *copy_make(u32 number);
void copies_start(struct ev_loop *loop);

/* views.c. A process's views are in the order of their addresses. This gives the first for NULL. */
struct view *view_next(const struct process *process, const struct view *view);
#define FOR_EACH_VIEW(each, process) \
	for (struct view *each = NULL; (each = view_next(process, each));)

struct view *view_at(const struct process *process, u64 address);
void views_add(struct process *process, const struct view *view);
void views_remove(struct process *process, struct range addresses);

/* Afterwards each view lies wholly inside that range or wholly outside. */
void views_split(struct process *process, struct range addresses);

void views_inherit(struct process *child, struct process *parent);
void views_leave(struct process *process);

/* Another process runs in the same memory, as after a vfork. */
bool views_are_lent(const struct process *process);

/* A group other than the task's in which a process has a shared view of the file, or NULL. */
struct group *views_elsewhere(const struct task *task, u32 file, bool only_watched);

/* traps.c. Where to put a watched view of that size; 0 leaves it to the kernel. */
u64 traps_place(struct task *task, u64 size);

/* The same for anonymous shared memory, which can be guarded only if it lies in the arena. */
u64 traps_place_anonymous(struct task *task, u64 size);
bool traps_in_arena(const struct process *process, struct range addresses);

/* Makes munmap, mprotect and madvise trap for those addresses. */
void traps_cover(struct task *task, struct range addresses);

/* parts.c: bringing a part of a copy up to date. */
struct file_reader {
	int fd;
	u64 shift; /* Added to an offset in the file. */
};

/* Leaves out holes, and what the variants have stored themselves. NULL takes all of the range. */
Dmvx__Parts *parts_choose(struct task *task, const struct mapped_file *file, int fd,
			  struct range range);

/* The size of their data, or more than MAPPED_SIZE_MAX unless they lie in order in that range. */
u64 parts_size(const Dmvx__Parts *parts, struct range within);
u8 *parts_read(struct task *task, const Dmvx__Parts *parts, struct file_reader source);
bool parts_write(const Dmvx__Parts *parts, int copy, const u8 *bytes);
bool parts_clear_holes(const Dmvx__Parts *parts, int copy);

/* blocks.c: comparing a range of a file, block by block. */
#define BLOCK_SIZE (64 * KIB)

u32 blocks_count(struct range range);
struct range block_range(struct range range, u32 index);

/* Gives a flag for each block, set if the task's group may have touched it through a mapping. */
bool *blocks_touched(struct task *task, u32 file, struct range range);

/* Has the kernel forget that the task's process has touched them. */
void blocks_forget_touches(struct task *task, u32 file, struct range range);

/* The bytes last until the next of these two calls. What is past the file's end reads as zeros. */
const u8 *block_read(int fd, struct range block);
void block_digest(u8 digest[DIGEST_SIZE], int fd, struct range block, u64 secret);

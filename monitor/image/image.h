/*
 * Where a process's code and data lie, its loader, and the sites that enter ipmon. Each
 * process has an image, which a fork copies and an exec replaces.
 */
#pragma once

#include <sys/resource.h>

#include "monitor/image/sanitizer.h"
#include "monitor/image/seed.h"
#include "monitor/tasks/task.h"
#include "policy/policy.h"

/* How each side's loader finds its files. */
extern const struct loader_role loader_as_leader, loader_as_follower;

struct image_setup {
	const struct policy *policy;
	const struct plan *plan;
	u64 window;
	u32 variant;
	const u32 *features; /* What every host's processor has. */
	const struct loader_role *loader;
	const struct seeds *seeds;
	bool recorded; /* The run is, or was, so a replay may use another build. */
};

/* The address of that variant's window. No two variants' coincide. */
u64 zone_window(const struct seeds *seeds, u32 variant);

/* Fails without the shims, or on a kernel that cannot move a stack and a heap. */
bool images_start(const struct image_setup *setup, struct error *error);

/* NULL gives an empty one. */
struct image *image_copy(const struct image *image);
bool image_in_loader(const struct task *task);

/* The task has trapped outside the loader, so the program's own code has begun. */
void image_note_call(struct task *task);
bool program_has_started(void);

/* The leader's has begun, but a follower's never did, so none of its calls has been agreed. */
void program_take_start_back(void);

/* What is changed for the length of an exec, to make the kernel choose our base for mappings. */
struct steering {
	struct rlimit stack; /* The program's own. */
	u64 limit;	     /* What stands in for it, or 0. */
	bool fixed;	     /* The kernel's randomisation is off. */
};

/* These two surround an exec of that file, whose image is to begin that stream. */
struct steering layout_steer_exec(struct task *task, u32 stream, const char *executable);
void layout_end_steering(struct task *task, struct steering steering, s64 result);

/* After an exec: what the followers need to know, and then preparing the image in each variant. */
void layout_describe(struct task *task, Dmvx__NewImage *image);
void layout_arrange(struct task *task, const Dmvx__NewImage *image);

/* An mmap that names no address. */
struct wish {
	u64 length, flags, offset;
	bool is_code;
	int file; /* The monitor's own descriptor for what is mapped, or -1. */
};

/* Where that should go, or 0 to leave it to the kernel. */
u64 layout_hint(struct process *process, const struct wish *wish);

/* What the caller must still carry as a pseudo call. ROW_unknown stands for nothing. */
struct event {
	enum row_number row;
	u64 argument;
};

/* For a call from the loader. False if it is not private, and must be compared like any other. */
bool loader_carry(struct task *task, struct event *event);
s64 loader_map(struct task *task);

/* That library has its place, so loader_map() would change nothing about further pieces of it. */
bool loader_has_placed(struct task *task, u64 fd);

/* A digest of the path by which the loader opened that descriptor. */
u64 loader_name_of(struct task *task, u64 fd);

/* The task replays a run of one build with another, so the recorded libraries are not its own. */
bool loader_ignores_libraries(const struct task *task);

/* After a ROW_table_full: the loader's opens fail until the next record. */
void loader_note_full_table(struct group *group);

/* Whether site_consider() will try to patch the site that the task has trapped at. */
bool site_is_due(struct task *task);
void site_consider(struct task *task);

/* The code of the function around that address. Empty unless unwind data names one. */
struct range site_function(const struct task *task, u64 address);

/* Whether code of dmvx's own may go in that page: in the site's zone, and in no library's way. */
bool site_may_jump_to(const struct process *process, u64 site, u64 page);
u64 sites_patched(void);

char *executable_build_id(struct task *task, int fd);

/* The file behind a link in the task's /proc folder. */
Dmvx__Executable *executable_describe(struct task *task, const char *link);
void executable_resolve(struct task *task, Dmvx__Executable *executable);

/* Why the follower's file cannot stand in for the leader's, kept for the call; or NULL. */
char *executable_differs(struct task *task, int fd, const Dmvx__Executable *leaders);

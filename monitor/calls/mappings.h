/* What the calls on mappings share, and what flow/ needs of them. */
#pragma once

#include "monitor/calls/calls.h"
#include "monitor/mapped/mapped.h"

/* The arguments of mmap. Its relatives start alike. */
enum {
	MAP_ARG_ADDRESS,
	MAP_ARG_LENGTH,
	MAP_ARG_PROTECTION,
	MAP_ARG_FLAGS,
	MAP_ARG_DESCRIPTOR,
	MAP_ARG_OFFSET,
};

extern const struct hooks unmap_hooks, remap_hooks, stores_hooks, attach_hooks, detach_hooks,
	remove_segment_hooks;

/* For those calls on memory whose rows name no hook, so that the filter can let them through. */
const struct hooks *memory_hooks_of(const struct call *call);

/* The whole pages from that address on. Empty if the kernel would refuse them. */
struct range pages_at(u64 address, u64 length);

/* The addresses whose present mapping the call would remove or empty. There can be two ranges. */
void call_unmaps(const struct call *call, struct range ranges[2]);
bool has_writable_view(const struct process *process, struct range addresses);

/* A call has made that view, perhaps of no file. It is noted, and the call returns its address. */
void view_note(struct task *task, const struct view *view);
void view_led(struct task *task, const struct view *view, u64 fd);
void view_followed(struct task *task, const struct view *view);

/* If the view is writable, its file may come to differ: the leader's part, and a follower's. */
void view_expose(const struct view *view);
void view_keep_copy(const struct view *view);

/* A follower's mmap, of its copy of the file in hand if there is one. */
void map_copy(struct task *task, u64 registers[CALL_ARGS]);
void copies_drop(const Dmvx__Annex *annex);

/* For a mapping whose bytes the leader reads only after it has made it. */
Dmvx__FileBytes *view_read_bytes(struct task *task, const struct view *view, u64 from);
void view_write_bytes(struct task *task, const Dmvx__FileBytes *bytes, struct range within);

/* The file that the leader's call will share or change, for sharing to be put in order first. */
struct sharing {
	struct mapped_file *file; /* NULL if there is none. */
	bool writes;
};

struct sharing call_shares(struct task *task);

/* For a clone: whether the child will be a process of its own that shares writable memory. */
bool fork_shares_memory(struct task *task);

/* A range of a file, of at most MAPPED_SIZE_MAX, in which the stores are to be compared. */
struct stretch {
	struct mapped_file *file;
	const char *path;
	struct range range;
	bool whole;	/* The bytes are about to leave, so even untouched blocks count. */
	bool goes_on;	/* The mapping will still be there afterwards. */
	bool is_public; /* Others can see the stores already. */
};

typedef void stretch_checker(struct task *task, const struct stretch *stretch);

/* The leader's. These pass on what is due before the call in hand, and before the process ends. */
void stores_due(struct task *task, stretch_checker *check);
void stores_due_at_end(struct task *task, stretch_checker *check);

/* The leader has made its call. */
void changes_note_own(struct task *task);

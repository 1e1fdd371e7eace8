/*
 * A variant's tasks and processes, and reaching into them. The folder's other headers offer groups
 * (group.h), the window (window.h) and the way out for failures (failure.h).
 */
#pragma once

#include <bsd/sys/queue.h>

#include "base/count.h"
#include "base/error.h"
#include "engine/engine.h"
#include "monitor/peers/peers.h"
#include "monitor/tasks/limits.h"
#include "monitor/trace/trace.h"

/* In a run. Each process costs the monitor about six of the 65,530 mappings that Linux allows. */
#define TASKS_MAX 8192

struct range {
	u64 start, end;
};

static inline bool range_holds(struct range range, u64 address)
{
	return address >= range.start && address < range.end;
}

/* The working directory, as it was when the variants last agreed on it. */
struct directory {
	u64 moves;	    /* See engine/directory.h. */
	bool is_identified; /* The leader's, by these two. */
	u64 device, inode;
};

/* What the monitor keeps beside the kernel, or in its place. A fork copies it; an exec clears it.
 */
struct attributes {
	bool maps_shared, undumpable;
	struct directory directory;
	u64 segv_action[4]; /* The kernel's struct sigaction. */
};

/* The addresses for which filters added since the first one trap munmap. They outlast an exec. */
struct traps {
	unsigned count;
	struct range ranges[24];
};

struct process {
	pid_t pid, leader_pid;
	struct group *group;
	LIST_HEAD(, task) tasks;
	struct count fibers;
	bool has_window;
	bool shares_directory; /* With another process, or not with all its threads. */
	bool borrowed;	       /* Runs in its parent's memory until it execs or ends. */
	struct task *lender;   /* The parent, if it waits for that. */
	bool doomed;	       /* A follower's: killed because the leader's has ended. */
	int status;
	u64 timed_in; /* The last sum of processor times that it was added to. */
	char *executable;
	char *root;	      /* A follower's: the leader's root directory, if it has changed. */
	u64 descriptor_limit; /* A follower's: the leader's RLIMIT_NOFILE. */
	struct kept_limit limits[KEPT_LIMITS];
	struct attributes attributes;
	struct space *space; /* Its mapped files, which only mapped/ can look into. May be NULL. */
	struct traps traps;
	struct image *image; /* One allocation, which only image/ can look into. */
	LIST_ENTRY(process) link;
};

/* What a mapping that is being made shows. */
struct mapped {
	int error; /* Why it cannot be replicated. */
	u32 file;
	bool may_write;
	Dmvx__Parts *parts;
	u8 *bytes;
	u64 size;
	s64 address;
};

/* What the monitor needs only while it carries one call. */
struct in_hand {
	struct allocation *allocations;
	struct extent *extents;
	struct mapped mapped;
	struct comparison *comparison; /* Of stores, while the leader waits for digests. */
	bool wants_bytes; /* A follower has no copy of the file that is being mapped. */
	bool vforked;	  /* The task has yet to wait for its child. */
	bool awaits_lock; /* It sleeps on a priority-inheriting futex. */
	u64 shared_token; /* For a registration with an epoll instance that others hold. */
	bool is_resized;  /* A follower's buffers have other lengths than the leader's, */
	u64 leaders_bulk; /* which add up to this. */
	bool kept_bytes;  /* A follower's write to one of the run's channels has differed. */
	u32 values_size;  /* Of the array of semctl's GETALL or SETALL, in bytes. */
	const char *proposed_path;   /* The file that the followers were told an exec will run. */
	const Dmvx__Control *answer; /* The leader's, to what a follower asked. */
};

/* Kept by flow/tether.c: a breakpoint in a loop in which the task often waits for others. */
struct tether {
	u64 pc;		  /* 0 if there is none. */
	u32 length, left; /* In visits. */
	bool masked;	  /* The task blocks SIGTRAP. */
	double waited_at; /* When it was last found waiting in such a loop. */
};

struct task {
	struct tracee tracee;
	pid_t leader_tid;
	struct process *process;
	struct seat seat;
	struct call call;
	struct in_hand in_hand;
	struct tether tether;
	u64 robust_list;
	bool stops_at_death;
	double held_until; /* It has been killed, and waits for the turn until then. Otherwise 0. */
	bool lending;	   /* Its vfork's child still runs in its memory. */
	u32 new_stream;	   /* A new task's; 0 if it joins its parent's group. */
	u64 tid_address;   /* Where a new task must find the leader's tid. */
	struct filters *filters; /* One allocation, which only calls/filters.c can look into. */
	bool gained_filter;	 /* From another thread, since its last call came to the monitor. */
	LIST_ENTRY(task) link;
};

struct failure;

struct tasks_setup {
	const struct plan *plan;
	u64 window;
	struct ev_loop *loop;
	struct log *log;
	const struct group_role *role;
	void (*decide)(const struct failure *failure);
	void (*group_ends)(const struct group *group);
	void (*dying)(struct tracee *tracee);
	/* May be NULL. True leaves that process unreaped, and then no other is collected. */
	bool (*keeps_unreaped)(pid_t pid, int status);
};

void tasks_start(const struct tasks_setup *setup);
void reap_start(void);

static inline struct task *task_of(struct call *call)
{
	return (struct task *)((u8 *)call - offsetof(struct task, call));
}

/* One without a parent is the root: its status is dmvx-run's. There is none once it has ended. */
struct process *process_create(pid_t pid, const struct process *parent);
struct process *process_root(void);
void process_destroy(struct process *process);
void process_release_lender(struct process *process);

/* Kills a follower's process, because the leader's has ended. */
void process_doom(struct process *process);
void robust_release(struct task *task);

/* For a stopped task. If it shares memory, its death will wait for the turn. */
void robust_watch(struct task *task);

struct task *task_create(struct process *process, pid_t tid, void (*body)(void *));
void task_destroy(struct task *task);
struct task *task_find(pid_t tid);
struct task *task_by_leader_tid(pid_t tid);
unsigned tasks_count(void);

/* These give the first for NULL. */
struct process *process_next(const struct process *process);
struct task *task_next(const struct task *task);
#define FOR_EACH_PROCESS(each) for (struct process *each = NULL; (each = process_next(each));)
#define FOR_EACH_TASK(each) for (struct task *each = NULL; (each = task_next(each));)

void task_encode_call(struct task *task);
void task_end_call(struct task *task);

/* Ties an allocation to the call being carried. So do the functions below that return memory. */
void *task_keep(struct task *task, void *allocation) __attribute__((returns_nonnull));
void *task_new_message(struct task *task, const ProtobufCMessageDescriptor *type);
void *task_unpack(struct task *task, const ProtobufCMessageDescriptor *type, const u8 *bytes,
		  size_t size);

#define task_call(task, ...) tracee_call(&(task)->tracee, __VA_ARGS__)
#define TASK_CALL(task, number, ...) task_call(task, number, (u64[CALL_ARGS]){ __VA_ARGS__ })
#define task_write(task, ...) tracee_write(&(task)->tracee, __VA_ARGS__)

/* As tracee_read(), but it also sees what has been staged. */
bool task_read(const struct task *task, void *to, u64 from, size_t size);
char *task_read_path(struct task *task, u64 from);

/* The target of a link in the task's /proc folder, or NULL. */
char *task_link(struct task *task, const char *format, ...) PRINTF_LIKE(2);

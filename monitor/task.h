/* A variant's tasks, processes and groups, and the monitor's operations on them. For monitor/. */
#pragma once

#include <bsd/sys/queue.h>
#include <stdio.h>
#include <sys/ptrace.h>

#include "base/count.h"
#include "base/error.h"
#include "monitor/arch.h"
#include "monitor/fetch.h"
#include "monitor/fiber.h"
#include "proto/annex.pb-c.h"
#include "proto/control.pb-c.h"
#include "engine/engine.h"

/* In a run. Each process costs the monitor about six of the 65,530 mappings that Linux allows. */
#define TASKS_MAX 8192

#define LOADER_FILES_MAX 8
#define MODULES_MAX 512
#define STUB_AREAS_MAX 8
#define SITES_MAX 512
#define PROOF_SIZE 32

struct range {
	u64 start, end;
};

static inline bool range_holds(struct range range, u64 address)
{
	return address >= range.start && address < range.end;
}

/* A piece of a group's staging area, in use until its call ends. */
struct extent {
	struct range range;
	TAILQ_ENTRY(extent) by_address;
	struct extent *next;
};

/* The lockstep call that a group waits on. Only the holder of the turn can have one. */
struct agreement {
	struct task *task;
	u8 proof[PROOF_SIZE];
	unsigned answered; /* A bit for each peer. */
	char *refusal;
	bool wants_bytes;
};

/* What the watch remembers of a group between its ticks. Times are in milliseconds. */
struct progress {
	u64 position, processor_time, user_time;
	u64 computing, overdue, frozen;
	bool reported, timed_out;
	u64 waited_position, waited_computing; /* From a follower that waits for the leader. */

	bool close; /* Looked at every few milliseconds. */
	u64 close_position, attention;
	unsigned close_ticks, quiet_ticks, probe_after;
};

/* Tasks that share memory, and so one stream and one turn. */
struct group {
	u32 stream;
	u8 *buffer, *fetch;
	int buffer_fd, fetch_fd; /* Open only until the first task has mapped them. */
	struct control *control;
	struct task *tasks[SLOT_COUNT];
	struct count task_count;
	u32 slots_used;
	TAILQ_HEAD(, extent) extents;

	u64 entries;	   /* Lockstep calls so far. It makes each proof good for one. */
	u64 table_full_at; /* One more than the position after the last such record. */
	struct agreement agreement;
	struct task *asker; /* The follower's task that waits for the leader's answer. */
	unsigned finished;  /* A bit for each peer. */
	struct progress progress;
	pid_t last_pid; /* For a report that comes after the process has gone. */
	char *last_executable;
	LIST_ENTRY(group) link, closely_watched;
};

struct loader_file {
	bool open, is_shim, mapped, agreed;
	int fd;
};

/* What a fork copies and an exec replaces. */
struct image {
	struct range loader;
	bool started; /* Code outside the loader has made a call. */
	bool maps_shared;
	bool undumpable;
	u64 next_code;
	unsigned module_count;
	struct range modules[MODULES_MAX];
	struct range stubs[STUB_AREAS_MAX]; /* The free part of each. */
	u64 sites[SITES_MAX];		    /* Those already patched, or found unfit. */
	u64 segv_action[4];		    /* The kernel's struct sigaction. */
	struct loader_file loader_files[LOADER_FILES_MAX];
};

struct process {
	pid_t pid, leader_pid;
	struct group *group;
	LIST_HEAD(, task) tasks;
	struct count fibers;
	bool has_window;
	bool borrowed;	     /* Runs in its parent's memory until it execs or ends. */
	struct task *lender; /* The parent, if it waits for that. */
	bool doomed;	     /* A follower's: killed because the leader's has ended. */
	int status;
	u64 timed_in; /* The last sum of processor times that it was added to. */
	char *executable;
	char *root;	      /* A follower's: the leader's root directory, if it has changed. */
	u64 descriptor_limit; /* A follower's: the leader's RLIMIT_NOFILE. */
	struct image image;
	LIST_ENTRY(process) link;
};

struct allocation;

/* What an mmap that is being carried shows. */
struct mapped {
	int error; /* Why it cannot be replicated. */
	u32 file;
	u8 *bytes;
	u64 size;
	s64 address;
};

struct task {
	pid_t tid;
	pid_t leader_tid;
	struct process *process;
	struct fiber *fiber;
	struct seat seat;
	LIST_ENTRY(task) link;

	/* Tracing. */
	bool dead, stopped, unseen; /* "unseen": its fiber has yet to look at the status. */
	bool running;		    /* In the program or in ipmon, rather than for the monitor. */
	bool exiting;
	int status;
	struct registers now;  /* At its last stop. */
	struct registers site; /* Where the program is, and will go on. */
	bool at_call;	       /* The site is a system call, whose result is still to be set. */
	u64 trampoline;
	bool interruptible, probe;
	bool cloning;
	pid_t born;

	/* Signals. */
	bool held;
	siginfo_t signal, fault;
	u64 mask; /* The program's, while a held signal has others blocked. */
	int inject;
	s64 deadline_ms; /* Of a wait that ignored signals have interrupted. */
	u64 robust_list;

	/* The call being carried. */
	struct call call;
	struct allocation *allocations;
	struct fetch_cache fetched_ranges;
	bool awaits_connector; /* It runs only to sleep, and keeps the turn. */
	struct extent *extents;
	bool vforked, lending; /* It has yet to wait for its child; the child still borrows. */
	struct mapped mapped;
	u8 *fetched;
	size_t fetched_size;
	s32 refused_with; /* By the leader's sandbox. */

	/* A new task's. */
	u32 new_stream; /* 0 if it joins its parent's group. */
	u64 tid_address;
};

static inline struct task *task_of(struct call *call)
{
	return (struct task *)((u8 *)call - offsetof(struct task, call));
}

/* task.c */
struct process *process_create(pid_t pid, const struct process *parent);
void process_destroy(struct process *process);
struct task *task_create(struct process *process, pid_t tid, void (*body)(void *));
void task_destroy(struct task *task);
struct task *task_find(pid_t tid);
unsigned tasks_count(void);
bool tasks_full(void);
void task_forget_tid(struct task *task);
void task_take_tid(struct task *task, pid_t tid);

/* Ties an allocation to the call being carried. */
void *task_keep(struct task *task, void *allocation) __attribute__((returns_nonnull));
void task_end_call(struct task *task);

/* reap.c */
void reap_start(void);
void reap_adopt(struct task *task);

/* group.c */
struct group *group_create(u32 stream, struct error *error);
struct group *group_find(u32 stream);
void group_destroy(struct group *group);
s64 group_free_slot(const struct group *group);
void group_join(struct group *group, struct task *task, u32 slot);
struct task *group_holder(const struct group *group);
bool group_turn_is_astray(const struct group *group);
struct task *group_busy_task(const struct group *group);
u64 group_position(const struct group *group);

/* The task holds the turn. It and, if asked, the rest of its process leave; the turn passes on. */
void group_leave(struct task *task, bool whole_process);
void group_check_finished(struct group *group);
bool groups_unchecked(void);

/* Tampering has stopped its stream for good, so not even a detached leader can go on. */
void group_wrecked(struct group *group, const char *detail);

/* window.c */
bool window_build_image(struct error *error);
bool window_renew(struct task *task, u32 stream);
bool window_overlaps(u64 start, u64 size);

/* passing.c */
#define PASSED_MAX 3

/* Replaces each of the monitor's descriptors by the task's number for a copy. Negative on error. */
s64 task_give_fds(struct task *task, int fds[], unsigned count);
void task_close_fds(struct task *task, const int fds[], unsigned count);

/* Returns the number that the task has for a copy of the monitor's descriptor, or an error. */
s64 task_give_fd(struct task *task, int fd);

/* A copy of the task's descriptor, for the caller to close; or -1. */
int task_take_fd(const struct task *task, u64 fd);

/* trace.c */
enum stop {
	STOP_DEAD,
	STOP_CALL,
	STOP_CALL_EXIT,
	STOP_FAULT,
	STOP_STEP,
	STOP_CARRIER,
	STOP_INTERRUPT,
	STOP_CLONE,
	STOP_EXEC,
};

bool task_await_stop(struct task *task);
bool task_answers(struct task *task);
enum stop task_continue(struct task *task, enum __ptrace_request request, int signal);

void task_interrupt(struct task *task);
bool task_step(struct task *task, int signal);

/* Brings a task from any stop to a trapped call, from which it can run others. */
void task_park(struct task *task);

/* Runs a call in a parked task. Gives -ESRCH if it dies, and 0 after an exec. */
s64 task_call(struct task *task, s64 number, const u64 arguments[CALL_ARGS]);
#define TASK_CALL(task, number, ...) task_call(task, number, (u64[CALL_ARGS]){ __VA_ARGS__ })

/* memory.c */
bool task_read(const struct task *task, void *to, u64 from, size_t size);
bool task_write(const struct task *task, u64 to, const void *from, size_t size);
bool task_write_code(const struct task *task, u64 to, const void *from, size_t size);
char *task_read_path(struct task *task, u64 from);

/* The target of a link in the task's /proc folder, kept for the call; or NULL. */
char *task_link(struct task *task, const char *format, ...) PRINTF_LIKE(2);
FILE *task_open_proc(const struct task *task, const char *name);

/* stage.c: the fetch cache's copies, on which the kernel acts. */
u8 *stage_space(struct task *task, u64 size, u64 *address);
u64 stage_bytes(struct task *task, const void *bytes, size_t size);
void stage_release(struct task *task);
bool stage_arguments(struct task *task);

/* signal.c */
u64 signal_mask(const struct task *task);
void signal_set_mask(const struct task *task, u64 mask);
bool signal_is_fault(const siginfo_t *info);
bool signal_is_carrier(const siginfo_t *info);
void signal_raise_carrier(const struct task *task);

/* Deals with one that arrived of itself. Returns it if it is to take its default action. */
int signal_arrived(struct task *task, const siginfo_t *info);
void signal_abort_call(struct task *task);
void signal_undo_interruption(struct task *task);
void signal_deliver(struct task *task, const siginfo_t *info, bool after_call);
void signal_note_mask(struct task *task);
void signal_hide_fault(struct task *task);

#define SIGNAL_BIT(signal) (1ULL << ((signal)-1))
#define FAULT_SIGNALS                                                                         \
	(SIGNAL_BIT(SIGSEGV) | SIGNAL_BIT(SIGBUS) | SIGNAL_BIT(SIGILL) | SIGNAL_BIT(SIGFPE) | \
	 SIGNAL_BIT(SIGTRAP) | SIGNAL_BIT(SIGSYS))

/* spin.c: steps an interrupted task, and says whether it was left at its spin's fixed point. */
bool spin_find(struct task *task);

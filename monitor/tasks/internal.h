/* What the files of this folder share. */
#pragma once

#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"
#include "monitor/tasks/window.h"

extern struct tasks {
	struct tasks_setup setup;
	LIST_HEAD(, process) processes;
	LIST_HEAD(, group) groups;
	struct process *root;
	u32 streams;
} tasks;

struct group_role {
	u64 (*position)(const struct cursors *cursors);
	/* Gets a new task the turn. NULL if it gets that while it waits for its first record. */
	bool (*admit)(struct call *call);
	/* One try at getting the turn for a dead task. True if it has it. */
	bool (*claim_turn)(struct task *seated);
	/* The task has left the group, and others remain. */
	void (*pass_turn)(struct group *group, struct task *task);
	void (*emptied)(struct group *group, const struct process *last);

	/* One tick of the watch. False ends it. */
	bool (*look)(struct group *group);
	unsigned first_probe_after, spin_steps_min;

	bool takes_signals;
	bool may_kill; /* The other variants hear of a process that this side's monitor kills. */
};

/* A piece of a group's staging area, in use until its call ends. */
struct extent {
	struct range range;
	TAILQ_ENTRY(extent) by_address;
	struct extent *next;
};

#define PASSED_MAX 3

/* Replaces each of the monitor's descriptors by the task's number for a copy. Negative on error. */
s64 task_give_fds(struct task *task, int fds[], unsigned count);
void task_close_fds(struct task *task, const int fds[], unsigned count);

struct seat group_reserve(struct group *group, struct task *task, u32 slot);
void task_forget_tid(struct task *task);
void task_take_tid(struct task *task, pid_t tid);
/* A task has stopped on its way out, before the kernel releases its mutexes. */
void robust_hold(pid_t tid);
void reap_adopt(struct task *task);
void stage_release(struct task *task);
void failure_unreachable(const struct tracee *tracee);
void watch_new_group(const struct group *group);
void watch_probe(struct group *group);
void watch_signal(struct tracee *tracee);

/* Groups: tasks that share memory, and so one stream and one turn. */
#pragma once

#include "monitor/tasks/task.h"
#include "monitor/tasks/watch.h"

#define PROOF_SIZE 32

/* Kept by flow/: the lockstep call that the group waits on. Only the turn's holder can have one. */
struct agreement {
	struct task *task;
	u8 proof[PROOF_SIZE];
	unsigned answered; /* A bit for each peer. */
	const char *refusal;
};

/* Kept by run/timeouts.c between its ticks. Times are in milliseconds. */
struct progress {
	u64 position, processor_time, user_time;
	u64 computing, overdue, frozen;
	bool reported, timed_out;
	u64 waited_position, waited_computing; /* From a follower that waits for the leader. */
	u64 due_position, due_duties;	       /* From a leader that waits for this follower. */
	unsigned early_reminders;	       /* Those that came before any record. */
};

/* Kept by run/casualty.c, for a stream whose process has diverged and is killed alone. */
struct casualty {
	bool killed;	     /* The leader's. */
	unsigned dissenters; /* The peers that wait to hear that the stream has ended. */
	bool dissents, discards,
		has_ended; /* A follower's, in the order in which they come true. */
};

struct group {
	u32 stream;
	u8 *buffer, *fetch;
	int buffer_fd, fetch_fd; /* Closed early if the monitor is short of descriptors. */
	struct control *control;
	struct task *tasks[SLOT_COUNT];
	struct count task_count;
	u32 slots_used;
	bool has_begun; /* A follower's: its monitor has taken a record from the stream. */
	bool is_left;	/* Its only task is moving to another group. */
	TAILQ_HEAD(, extent) extents;

	u64 entries;	   /* Lockstep calls so far. It makes each proof good for one. */
	u64 duties;	   /* Entries and deaths that this monitor has put in the ring, or taken. */
	u64 table_full_at; /* One more than the position after the last such record. */
	u64 not_found_at;  /* The same for where a loader last failed to open a file. */
	struct agreement agreement;
	u64 asked, checked[FOLLOWERS_MAX]; /* Kept by flow/barrier.c. */
	u64 granted[FOLLOWERS_MAX];	   /* Kept by flow/arrears.c. */
	struct task *asker; /* The follower's task that waits for the leader's answer. */
	unsigned finished;  /* A bit for each peer. */
	struct progress progress;
	struct watch watch;
	struct casualty casualty;
	bool unguarded; /* Kept by calls/outward.c. */
	pid_t last_pid; /* For a report that comes after the process has gone. */
	char *last_executable;
	LIST_ENTRY(group) link;
};

/* How each side uses the turn and ends a stream. */
extern const struct group_role groups_as_leader, groups_as_follower;

u32 group_new_stream(void);
struct group *group_create(u32 stream, struct error *error);
struct group *group_find(u32 stream);
void group_destroy(struct group *group);

/* Gives the first for NULL. */
struct group *group_next(const struct group *group);
#define FOR_EACH_GROUP(each) for (struct group *each = NULL; (each = group_next(each));)

s64 group_free_slot(const struct group *group);
void group_join(struct group *group, struct task *task, u32 slot);
bool group_seats(const struct task *task);

/*
 * The leader's task takes that slot of another group and waits for the turn there. False, with the
 * slot free again, if it has died or nobody is left. After the visit the turn stays with the slot.
 */
bool visit_begin(struct task *task, struct group *group, u32 slot);
void visit_end(struct group *group, u32 slot);

/* The task holds the turn. It and, if asked, the rest of its process leave; the turn passes on. */
void group_leave(struct task *task, bool whole_process);

/* The leader keeps an empty group until every follower has checked all of its stream. */
void group_check_finished(struct group *group);

/* How far the variant has got in the stream. */
u64 group_position(const struct group *group);
void group_flush(const struct group *group);

struct task *group_holder(const struct group *group);
struct task *group_busy_task(const struct group *group);
bool group_turn_is_astray(const struct group *group);

/* Waits until a new task may make its first record. False if it dies. */
bool group_admit(struct task *task);

/* Waits until a task of this dead one's process has the turn, and returns it. */
struct task *group_inherit_turn(struct task *seated);

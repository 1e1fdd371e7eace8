/* Carrying each call that traps, as the leader or as a follower, and agreeing on it. */
#pragma once

#include "monitor/tasks/group.h"

extern const struct flow_role flow_as_leader, flow_as_follower;

struct flow_setup {
	const struct flow_role *role;
	const struct plan *plan;
	bool typed_heap;
	bool asks_sandbox; /* The leader is under a seccomp filter that this follower is not. */
	/* Told of each call that the leader's monitor records. */
	void (*recorded)(struct task *task);
	/* Told of each lockstep call that matches, before it is made. May be NULL. */
	void (*agreed)(struct task *task);
	bool sends_mapped_bytes; /* Even if every follower has them, since a replay may not. */
	/* A debugger's, or NULL. It runs the program's own code, and no site is patched. */
	enum stop (*resume)(struct task *task, int signal);
};

struct flow_counters {
	u64 lockstep, private_calls, traced, round_trips, cache_misses;
	u64 lockstep_by_row[ROW_COUNT];
};

void flow_start(const struct flow_setup *setup);
const struct flow_counters *flow_counters(void);

/* The fibers of the run's first task and of every later one. */
void carry_first_task(void *task);
void carry_child(void *task);

/* What the leader hears from a follower. */
void agreement_heard(unsigned peer, const Dmvx__Verdict *verdict);
void miss_serve(unsigned peer, const Dmvx__Miss *miss);
void sandbox_serve(unsigned peer, const Dmvx__Question *question);

void barrier_heard(unsigned peer, const Dmvx__Mark *checked);
void barrier_recheck(void);

/* A follower has joined, which was not asked about any stream while it was behind. */
void barrier_ask_afresh(void);

/* A signal is about to kill the leader's process. */
void barrier_before_death(struct tracee *tracee);

/* A follower has been dropped, so the group may no longer need to wait. */
void agreement_recheck(const struct group *group);

/* The leader's reply to what a task of that stream has asked. */
void ask_answered(u32 stream, const Dmvx__Control *message);

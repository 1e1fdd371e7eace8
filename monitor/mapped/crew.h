/*
 * Crews: processes that share anonymous memory and yet run at once, each in a group of its own.
 *
 * Their shared memory is *guarded*: the program's own mapping of it allows nothing, and an alias
 * lies in the window. An instruction that faults there gets a detour, which has ipmon put the touch
 * in order and then runs the instruction on the alias. Once the leader *closes* a crew, each of its
 * processes is unguarded at its next touch, and takes turns with the others from then on.
 *
 * This folder keeps the state. monitor/flow/crews.c makes the variants change it together.
 */
#pragma once

#include "monitor/tasks/group.h"

#define SHARES_A_FILE "they share a file or a System V segment"

struct crew {
	struct count members;
	struct order *order;
	const char *why_closed;		/* The leader's. NULL while it is open. */
	struct known_site *known_sites; /* Kept by detours.c. */
	u32 known_site_count;
	LIST_ENTRY(crew) link;
};

/* How dense a process's touches have been. Kept by flow/crews.c. */
struct density {
	double processor_time, time; /* At the last review. */
	double debt;
	double signal_since; /* The processor time of the first review that a signal waited at, or
				0. */
};

/* crew.c. NULL if the process is in none. It stays in its crew until it execs or ends. */
struct crew *crew_of(const struct process *process);
struct crew *crew_next(const struct crew *crew); /* Gives the first for NULL. */
bool crew_is_guarded(const struct process *process);
struct density *crew_density(const struct process *process);

/* The group in which the rest of the task's crew takes turns, unless that is its own; or NULL. */
struct group *crew_turns_elsewhere(const struct task *task);

/* From now on the others may join this one's group, even though it is still to be unguarded. */
void crew_offer_turns(struct process *process);

/* Wakes what engine/touch.h says must be woken. */
void crew_wake(u32 *word);

/* Whether a follower's group stands still only because another of its crew is still running. */
bool crew_holds_up(const struct group *group);

/* guard.c. Why the task's shared memory cannot be guarded, or NULL. For the leader. */
const char *guard_obstacle(struct task *task);
bool guard_is_complete(struct task *task);

/* For a parked task. If that fails, some of the memory may be guarded, in a crew or not. */
bool guard_memory(struct task *task, bool for_new_crew);
void guard_lift(struct task *task);

/* A guarded process's child has been given a group of its own. */
void guard_inherit(struct task *task);

/* For a parked task, before munmap. False, with nothing done, if that would leave half a mapping.
 */
bool guard_forget(struct task *task, struct range addresses);
bool guard_overlaps(const struct process *process, struct range addresses);

/* detours.c */
enum detour_place {
	DETOUR_ELSEWHERE,
	DETOUR_PLAIN,	/* In a detour that was using the program's own addresses. */
	DETOUR_ALIASED, /* In one that was using an alias. */
};

/* For a task that has faulted. If that was in a detour, it is put back as it was at the site. */
enum detour_place detour_leave(struct task *task);

/* Sends a task that has faulted to its site's detour. False if there can be none. */
bool detour_enter(struct task *task, bool *is_repeat);

/* Whether the task has stopped just after a detour's instruction, before that could be noted. */
bool detour_has_touched(const struct task *task);

/* For a parked task that is about to fork: it patches every site that its crew has used. */
void detours_prepare_child(struct task *task);

/* Puts the program's code back as it was. A site is patched again at its next fault. */
void detours_unpatch(struct task *task);

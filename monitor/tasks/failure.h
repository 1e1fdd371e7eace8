/*
 * Failures, as values. Whoever finds one raises it, and run/decide.c alone says what it means.
 * Nothing below that folder ends the run, so every caller must expect these functions to return.
 */
#pragma once

#include "monitor/tasks/group.h"

enum failure_kind {
	FAILURE_DIVERGENCE,
	FAILURE_LOST_PEER,
	FAILURE_OWN, /* dmvx itself cannot go on. */
};

struct failure {
	enum failure_kind kind;
	u32 stream; /* 0 if it concerns none. */
	u64 position;
	struct task *task; /* May be NULL. */
	const char
		*reason; /* For a loss or dmvx's own failure. NULL if it has been told already. */
	unsigned peer;
	bool may_return; /* Only its link is lost. */
	bool by_variant; /* What a variant did may be the cause, so it must not end the protection.
			  */
	int status;	 /* For dmvx's own failure. 0 leaves the choice open. */

	Dmvx__Divergence divergence;
	bool described; /* It holds all that the other side will say of it. */
	bool wrecked;	/* The stream has stopped for good, so not even a lone leader can go on. */
};

/* Returns once it has been decided, if the run goes on. */
void failure_raise(const struct failure *failure);

/* A divergence where the group stands now, for the caller to add to and raise. */
struct failure failure_diverged(const struct group *group, struct task *task,
				Dmvx__Divergence__Kind kind, const char *detail);

/* The same for a failure of dmvx's own, in what it does for that task. */
struct failure failure_own(struct task *task, int status, const char *reason);

void failure_lose_peer(unsigned peer, const char *reason);

/* For the task's own fiber. Whatever is decided, these return only once the task is dead. */
void task_raise(struct task *task, const struct failure *failure);
void task_diverge(struct task *task, Dmvx__Divergence__Kind kind, const char *detail);
void task_abort(struct task *task, int status, const char *format, ...) PRINTF_LIKE(3);

/* The same for an operation that failed, unless that was only because the task had been killed. */
#define task_fail(task, ...) \
	(tracee_answers(&(task)->tracee) ? task_abort(task, 0, __VA_ARGS__) : (void)0)

/* Something that the operator should know, and that is no failure. */
void notice(const char *format, ...) PRINTF_LIKE(1);

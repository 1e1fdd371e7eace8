/* --cores: a core of the process in each variant, at a divergence or a crash. */
#pragma once

#include <jansson.h>

#include "monitor/tasks/task.h"

/* The leader's. Makes the directory, unless that is NULL. */
bool cores_open(const char *directory, struct error *error);

/* Whether the leader wants any. It tells its followers, which then call cores_start_sending(). */
bool cores_wanted(void);
void cores_start_sending(void);

/* The longest that one core may take, or 0 if there are none. */
u64 cores_patience_ms(void);

/* Both sides take cores of a run's first few crashes only. This counts one. */
bool cores_admit_crash(void);

/* A follower's. It returns when nearly all has left. The task may be NULL. */
void cores_send(struct task *task, int signal);
void cores_heard(unsigned peer, const Dmvx__CorePart *part);

/*
 * Writes the leader's, unless the task is NULL, and sets "cores" in the event to that and to those
 * that followers have sent for the stream.
 */
void cores_gather(json_t *fields, u32 stream, struct task *task, int signal);

/*
 * Lets a variant wake its connector with no help from the monitor: see "knocks" in proto/buffer.h.
 * A variant has no descriptor of dmvx's, so all that it can do is wake a futex. epoll cannot wait
 * for one, so a second thread does. It flushes the stream itself while the loop sleeps, since
 * waking that would cost as much again. One lock keeps the two from ever running together.
 */
#pragma once

#include "connector/pump/stream.h"

/* A variant of any further stream goes through its monitor. */
#define KNOCKERS_MAX 32

/* Before the connector is confined. If the thread cannot run, no stream is ever listened to. */
void knocks_start(void);

/* The monitor has passed on a flush. If that was for an unheard knock, the next may be heard. */
void knocks_admit(struct stream *stream);

/* Before the stream's buffer is unmapped. */
void knocks_forget(struct stream *stream);

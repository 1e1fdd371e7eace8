/*
 * When each stream is next polled. These are not the loop's own timers, since those become a
 * timeout on every wait. A timeout so near has the kernel program the hardware's timer at each
 * sleep and again at each wake-up, which in a virtual machine costs more than the wake-up does.
 */
#pragma once

#include "connector/pump/stream.h"

/* Once the loop is there, and before the connector is confined. False with errno. */
bool polls_start(void);

/* After that many milliseconds, or at the next multiple of them. Each replaces an earlier time. */
void poll_after(struct stream *stream, unsigned ms);
void poll_every(struct stream *stream, unsigned ms);

void poll_cancel(struct stream *stream);

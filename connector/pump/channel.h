/*
 * One end of the socket between a monitor and its connector. Neither end ever waits to send, so
 * they cannot deadlock. Descriptors arrive in order, and no later than the frames they go with.
 */
#pragma once

#include <ev.h>

#include "connector/link/frame.h"

struct channel {
	struct ev_loop *loop;
	ev_io reader, writer;
	struct queue in, out;
	struct queue fds_in, fds_out;
};

/* The callback runs when there is something to pull. */
void channel_start(struct channel *channel, struct ev_loop *loop, int fd,
		   void (*readable)(struct ev_loop *, ev_io *, int));

/* Takes over a descriptor, to go with the next frame that is added to "out". */
void channel_give_fd(struct channel *channel, int fd);

/* The oldest descriptor received, or -1. */
int channel_take_fd(struct channel *channel);

/* Sends what the socket will take of "out". The loop sends the rest. */
void channel_push(struct channel *channel);

/* Receives once, onto "in". False when the other end has finished. */
bool channel_pull(struct channel *channel);

void channel_close(struct channel *channel);

/*
 * The leader's part in letting a follower fall behind and catch up. While it is behind it holds no
 * ring back: what it has not been sent goes to the spool, and it is sent only what the monitor
 * grants. Once it is near, the monitor has it join, and it holds the rings back again.
 */
#pragma once

#include "connector/pump/peer.h"

/* The monitor's orders, as frame.h describes them. */
void catch_up_obey(struct peer *peer, const struct frame *order);

/*
 * Spools what lies below that tail and is still needed. Returns how far the tail may move, which is
 * nowhere if the spool has failed.
 */
struct positions catch_up_save(struct stream *stream, struct positions tail);

/* The monitor has closed the stream, and its buffer is about to go. */
void catch_up_save_all(struct stream *stream);

/* Frees what every follower has been sent. */
void catch_up_trim(struct stream *stream);

/*
 * The order across streams. A leader makes a lockstep call only once its followers have checked the
 * other streams, and a follower counts on that: to run a program that a child wrote, it must have
 * seen the child write it. So a lockstep entry is not sent until all that the file has before it,
 * in other streams, has been checked. None of that can depend on the call, which came later.
 */
#pragma once

#include "replay/reels.h"

/* A clip is known by its serial number, which counts up through the file. */
void order_note_entry(struct reels *reels, struct reel *reel, u64 position, u64 serial);
void order_note_records(struct reels *reels, struct reel *reel, u64 serial);

/* Sets each reel's gate. */
void order_move_gates(struct reels *reels);

/* Lets everything through that has been read. */
void order_open_gates(struct reels *reels);

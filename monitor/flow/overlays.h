/*
 * A follower's own bytes. Where its write to one of the run's channels differs from the leader's,
 * its monitor keeps an "overlay", and puts that in place of the leader's bytes when they are read.
 */
#pragma once

#include "monitor/tasks/task.h"

/* Waits until every write before that place has been checked. False if the task dies. */
bool overlays_await(struct task *task, u16 duct, const struct place *place);

/*
 * Notes a write of so many bytes or messages of the leader's, and this variant's own bytes for it,
 * which are NULL if they are the same. False if they differ and cannot be kept.
 */
bool overlays_note_write(u16 duct, const struct place *place, u64 extent, const struct data *own);

/* Lets those that wait for the write at that place go on. */
void overlays_note_checked(u16 duct, const struct place *place);

/* The write with that ticket has put so many bytes in its file. */
void overlays_settle(u16 duct, const struct place *place, u64 written);

/* Whether any write to the channel has ever differed. */
bool overlays_have_been(u16 duct, const struct place *place);

/* Whether a read of that many bytes or messages may need overlays. */
bool overlays_may_apply(u16 duct, const struct place *place);

/*
 * Turns the bytes that the leader read at that place, or one message, into this variant's own,
 * which last for the call. False if overlays that it may need have been forgotten.
 */
bool overlays_apply(struct task *task, u16 duct, const struct place *place, bool consumes,
		    struct data *bytes);

/* Takes no more overlays for the duct. False if it has any from that place up to the end. */
bool overlays_depart(u16 duct, const struct place *place, u64 end);

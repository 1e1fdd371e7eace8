/* Reads and writes of the run's own channels: finding their places. See proto/board.h. */
#pragma once

#include "proto/board.h"
#include "proto/record.h"
#include "proto/wire.h"

struct call;

/* What a process's word at WINDOW_BOARD_STATE holds once the board is mapped into it. */
#define BOARD_IS_MAPPED UINT32_MAX

/* The leader's call on its way through a duct. */
struct passage {
	u16 number; /* The duct's. If it is 0, the call is on no channel and the rest is not set. */
	bool keeps_lock; /* The kernel will be called several times. */
	struct leaders_duct *duct;
	struct duct_side *locked;
	s64 refusal; /* If set, the call's result. The side was locked, so it cannot be made. */
	struct place place;
};

bool channel_call_writes(const struct call *call);
bool channel_call_reads(const struct call *call);
bool channel_call_has_messages(const struct call *call);
u32 channel_message_flags(const struct call *call);

/* Whether the kernel returns before it reaches the channel, so that not even a datagram moves. */
bool channel_call_is_void(const struct call *call);

/* Whether the call names an offset in its file, and so leaves the file's own alone. */
bool channel_call_has_offset(const struct call *call);

/*
 * Whether the call would make it impossible to tell positions in a channel of that kind, if one of
 * its descriptors were such a channel. Most such calls also let bytes out unseen.
 */
bool channel_is_spoilt_by(struct call *call, enum duct_kind kind);

/* The leader begins a read or a write, and locks its side. False if another call has done so. */
bool channel_enter(struct call *call, union duct *board);

/* The number by which a slot names the side that the call needs. Never 0. */
u32 channel_side_number(const struct call *call);
struct duct_side *channel_side(union duct *board, u32 side_number);

/* Writes the place section, if the record has one. */
void channel_put_place(struct call *call, struct writer *out, enum record_type type);

/* host_execute() for a call that has entered a duct. It counts the result, and unlocks. */
s64 channel_execute(struct call *call);
void channel_unlock(struct call *call);

/* A follower's. "body" starts after the header. False if the record is malformed. */
bool channel_get_place(const struct record *record, struct reader body, struct place *place);

/* Whether a follower has checked every write that comes before that place. */
bool channel_is_due(const struct followers_duct *duct, const struct place *place);

/* A follower has checked the write at that place, and lets those that wait for it go on. */
void channel_note_checked(struct followers_duct *duct, const struct place *place);

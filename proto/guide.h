/*
 * The guide: a section at the end of a record's result that says where in the record an input and
 * its sender's address lie. With it the leader's connector can take note of who sent what, and
 * need not know how each call's results are laid out. Followers ignore it.
 *
 * A record has one if it is flagged RECORD_GUIDED. It consists of parts, and then a guide_end.
 */
#pragma once

#include "base/types.h"

#define GUIDE_PARTS_MAX 48
#define GUIDE_AT_MASK 0xffffff

enum guide_kind {
	GUIDE_DATA,    /* The next piece of the input. */
	GUIDE_NAME,    /* The whole address of its sender, or of the peer that was accepted. */
	GUIDE_MESSAGE, /* Has no bytes. The parts that follow are another message's. */
};

struct guide_part {
	u32 at : 24; /* From the record's start. It wraps in a record that is too large to read. */
	u32 kind : 8;
	u32 size;
};

struct guide_end {
	u8 parts;
	u8 incomplete; /* There were more than GUIDE_PARTS_MAX. */
	u8 socket;
	u8 blocking;
};

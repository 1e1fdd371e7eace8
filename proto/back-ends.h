/*
 * The back ends of network.peers: the addresses that the program may connect to without lockstep.
 * The kernel is given the copy in the plan, which no variant can change, so the filter can tell an
 * allowed connect by its pointer and its length.
 */
#pragma once

#include "base/types.h"

#define BACK_ENDS_MAX 64
#define BACK_END_SIZE 112

struct back_end {
	u8 address[BACK_END_SIZE]; /* A socket address. All that the kernel ignores is zero. */
	u32 size;		   /* The least length that the kernel takes for it. */
};

struct back_ends {
	u32 count;
	struct back_end each[BACK_ENDS_MAX];
};

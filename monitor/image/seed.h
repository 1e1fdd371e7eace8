/*
 * The seeds from which a variant's whole layout follows: the same seeds and the same records give
 * the same addresses. They stay in the monitors, and are never put where a variant can read them.
 */
#pragma once

#include "base/types.h"

#define SEED_SIZE 32

struct seed {
	u8 bytes[SEED_SIZE];
};

struct seeds {
	struct seed own;    /* Made by this variant's monitor, which tells it to no other. */
	struct seed common; /* Made by the leader's monitor, for what all variants have alike. */
};

struct seed seed_make(void);

/* Each use of a seed has its own numbers, so that no address gives another away. */
enum purpose {
	FOR_WINDOW,
	FOR_PLACES,
	FOR_CODE,
	FOR_STACK,
	FOR_HEAP,
	FOR_MAPPINGS,
	FOR_RANDOM_BYTES,
	FOR_LOW,
	FOR_VOUCHERS,
};

/* An exec is known by the stream that it starts. 0 stands for the whole run. */
u64 seed_draw(const struct seed *seed, enum purpose purpose, u32 exec, u64 index);

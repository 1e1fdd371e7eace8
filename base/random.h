/* Random numbers for layouts and ids. For all code that runs on libc. */
#pragma once

#include <stdlib.h>

#include "base/types.h"

static inline u64 random_below(u64 limit)
{
	u64 bits;

	arc4random_buf(&bits, sizeof(bits));
	return bits % limit;
}

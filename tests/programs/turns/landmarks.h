#pragma once

#include "tests/programs/check.h"

static inline void needs_landmarks(void)
{
#ifndef __x86_64__
	skip("a task that makes no call is preempted only on x86-64");
#endif
}

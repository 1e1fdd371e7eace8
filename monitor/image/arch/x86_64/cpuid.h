/* What cpu.c and patch.c share, so that the loader's cpuid instructions need no trap. */
#pragma once

#include "monitor/tasks/task.h"

/* How far a stub may lie from its site. */
#define REACH (GIB + GIB / 2)

/* A table of these ends with one that is not known. */
struct cpuid_answer {
	u32 leaf, subleaf, subleaf_bits;
	u32 words[4];
	u32 is_known;
};

/* Makes those in that function look in the image's table. The task is parked. */
void patch_cpuids(struct task *task, struct range function);

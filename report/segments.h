/* Which of a process's memory belongs in its core. For report/. */
#pragma once

#include "report/core.h"

/* The first "stored" bytes go in the core. The rest are zeros, or are in the file that is mapped.
 */
struct core_segment {
	u64 start, size, stored;
	u32 flags; /* PF_R and so on. */
};

/* As an NT_FILE note has it. */
struct core_file {
	u64 start, end, page;
};

struct core_memory {
	struct core_segment *segments;
	size_t segment_count;
	char *files, *paths; /* Of struct core_file, and of strings with their NULs. */
	size_t files_size, paths_size;
};

struct core_memory core_memory_read(const struct core_subject *subject);
void core_memory_free(struct core_memory *memory);

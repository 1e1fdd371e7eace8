/* A sanitizer's runtime, as it lies in a file. For sanitizer.c. */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

struct runtime {
	struct stat file;
	bool present;
	bool has_allocator; /* It replaces malloc. */
	u64 base;	    /* The address that the file gives its first page. */
	size_t count;	    /* 0 if the file is stripped. */
	struct range *functions;
	struct runtime *next;
};

/* NULL if the file holds none. The result lasts for the run. */
const struct runtime *runtime_in(int fd);

/* Whether one of its own functions lies that far from the file's first page. */
bool runtime_holds(const struct runtime *runtime, u64 offset);

/* What the files of this folder share. */
#pragma once

#include "monitor/mapped/mapped.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"

/* How much of the monitor's limit on descriptors mapped files may take. */
#define QUARTERS_FOR_FILES 3

/* What is known of one address space. */
struct space {
	struct count users;
	TAILQ_HEAD(view_list, view) views;
	u64 arena;	       /* Where watched views go. */
	bool inexact;	       /* A process that shared it may have unmapped one without a trap. */
	u64 anonymous_used;    /* Of the arena's upper half. */
	struct member *member; /* NULL unless it is in a crew. */
};

struct space *space_of(struct process *process);
const struct task *process_live_task(const struct process *process);

void mapped_file_forget_stores(struct mapped_file *file);

void outside_watch(struct mapped_file *file);
void outside_unwatch(struct mapped_file *file);

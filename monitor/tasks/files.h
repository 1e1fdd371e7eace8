/* Descriptors that pass between the monitor and a task, and the files behind them. */
#pragma once

#include <sys/stat.h>

#include "monitor/tasks/task.h"

/* Returns the number that the task has for a copy of the monitor's descriptor, or an error. */
s64 task_give_fd(struct task *task, int fd);

/* A copy of the task's descriptor, for the caller to close; or -1. */
int task_take_fd(const struct task *task, u64 fd);

/* A follower's own file that the leader has named, if it is regular and anyone may read it. */
int file_open_public(const char *path);

/* Reads exactly that much into memory kept for the call, or gives NULL. */
u8 *file_read_range(struct task *task, int fd, u64 offset, u64 size);
bool file_write_range(int fd, u64 offset, const u8 *bytes, u64 size);

/* Whether that number lies in so many quarters of the monitor's limit on descriptors. */
bool is_spare_descriptor(int fd, unsigned quarters);

/* Where the monitor's own descriptor leads, in memory kept for the call; or "". */
const char *own_descriptor_path(struct task *task, int fd);

/*
 * The path in that argument of the call in hand, as the monitor must spell it, for the caller to
 * free. Its folder is the argument before it. NULL if it cannot be read.
 */
char *argument_path(struct task *task, unsigned index);

/* Whether it is a regular file that belongs to the task's user, and that nobody else may open. */
bool file_is_tasks_own(const struct task *task, const struct stat *status);

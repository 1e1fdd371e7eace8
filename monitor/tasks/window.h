/* Sets up the window in a task, and stages a call's inputs in the part that it cannot write. */
#pragma once

#include "monitor/tasks/task.h"

extern const u8 ipmon_code[];

/* With tokens, the gates open only for calls that the kernel arbiter has sent. */
bool window_build_image(bool with_tokens, struct error *error);
bool window_renew(struct task *task, u32 stream);
void window_remap(struct task *task); /* It has moved to another group. */
bool window_overlaps(u64 start, u64 size);
bool window_is_changed_by(const struct call *call);

/* What is staged lasts until the call ends. */
u8 *stage_space(struct task *task, u64 size, u64 *address);
u64 stage_bytes(struct task *task, const void *bytes, size_t size);
u64 stage_size(const struct task *task);
bool stage_arguments(struct task *task);

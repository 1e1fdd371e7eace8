/*
 * The build that --follower-exec names may hold a sanitizer's runtime, which makes calls that the
 * leader does not. The monitor answers those itself, from a short list that changes nothing outside
 * the process. No image of a leader is ever looked at, so none of its calls is affected.
 */
#pragma once

#include "monitor/tasks/task.h"

/* After the exec of that build. */
void sanitizer_expect(struct task *task);

/* The loader has mapped the file behind one of the task's descriptors there. */
void sanitizer_note_library(struct task *task, int fd, u64 start);

bool sanitizer_is_present(const struct task *task);

/* The runtime makes such calls through libc, so they must keep trapping for us to see the caller.
 */
bool sanitizer_shares_site(const struct task *task);

/* False, having done nothing, unless the call is the runtime's own. */
bool sanitizer_carry(struct task *task);

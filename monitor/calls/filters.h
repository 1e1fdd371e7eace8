/*
 * The program's own seccomp filters.
 *
 * In the kernel, such a filter would outrank dmvx's: a call that it fails would never be seen, and
 * it would refuse the calls that dmvx itself makes in the task. So the monitor keeps it and runs it
 * on each of the program's calls. The kernel gets a filter that sends every call to the monitor,
 * even one from ipmon's gate, so not even a hijacked variant gets a call past the program's.
 */
#pragma once

#include "monitor/calls/calls.h"

extern const struct hooks filter_hooks, filtered_hooks;

void filters_inherit(struct task *child, const struct task *parent);

/* What the task's filters answer to the call in hand: 0 if they let it pass. */
u32 filters_refusal(const struct task *task);

/* If that answer only fails the call, gives its result. */
bool filters_fail_with(u32 refusal, s64 *result);

/*
 * For a follower's call that adds a filter, given the leader's entry. A filter may compare an
 * argument or the instruction pointer with an address, which is another in each variant. Should two
 * such filters ever answer a recorded call differently, that is a divergence.
 */
bool filters_differ_only_in_addresses(struct task *task, const u8 *entry, size_t size);

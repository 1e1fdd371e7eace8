/* What ipmon and the monitor both do with touches: see proto/touch.h. */
#pragma once

#include "engine/engine.h"

/* How far from that address its alias lies, or 0 if it is not guarded. */
u64 touch_shift(const struct touch *touch, u64 address);

/*
 * Whether the kernel would use guarded memory for the call. A futex there is no such use, since
 * only the leader's kernel looks at it: the call is pointed at the alias instead.
 */
bool touch_is_in_call(struct call *call);

/* As host_wait(), for a futex in the order. */
typedef bool touch_waiter(struct call *call, u32 *word, u32 seen);

/* Begins a touch, once the order has come to it. */
enum touch_refusal touch_take(struct call *call, struct order *order, touch_waiter *wait);

/*
 * A call that never waits can be one touch as a whole, as when Apache has times() write to its
 * scoreboard. The second begins that, unless ipmon has, and points the call at the aliases.
 */
bool touch_can_span(const struct call *call);
enum touch_refusal touch_span(struct call *call, struct order *order, touch_waiter *wait);

/* The rest return a futex whose sleepers must all be woken, or NULL. This ends the touch in hand.
 */
u32 *touch_finish(struct call *call, struct order *order);

/*
 * The leader's part of that: it publishes the record, if the memory was used, and frees the order.
 * The monitor can repeat it for a process that was killed at any point of it.
 */
u32 *touch_release(struct order *order, struct control *control);

/* A follower's part: the next number may go on. */
u32 *touch_pass(struct order *order);

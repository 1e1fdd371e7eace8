/*
 * The turn: the right to run the program's code and to use the stream. On the leader it is a fair
 * lock with no critical section of its own, so a task may be killed at any instruction here and
 * the monitor can still hand the turn on.
 */
#include "base/order.h"
#include "engine/host.h"
#include "engine/passing.h"

#define WORD_BITS 64

u64 turn_of(const struct seat *seat, u32 task)
{
	return seat->window + WINDOW_SLOTS + (task % SLOT_COUNT + 1UL) * SLOT_SIZE;
}

void turn_ring(struct slot *slot)
{
	shared_add(&slot->bell, 1);
	host_wake(&slot->bell);
}

static struct slot *slot_of(struct control *control, u32 task)
{
	u8 *slots = (u8 *)control + CONTROL_SIZE;

	return (struct slot *)(slots + (u64)(task % SLOT_COUNT) * SLOT_SIZE);
}

void turn_give(struct call *call, u32 task)
{
	const struct seat *seat = call->seat;

	store_release(&seat->control->turn, turn_of(seat, task));
	turn_ring(slot_of(seat->control, task));
}

static void want(const struct seat *seat)
{
	u64 *word = &seat->control->wanting[seat->task / WORD_BITS];
	u64 bit = 1UL << seat->task % WORD_BITS;

	if (!(load_acquire(word) & bit))
		shared_or(word, bit);
}

/* If job control halts the task meanwhile, the monitor may withdraw its wish and take the turn. */
static bool sleep_for_turn(struct call *call, u32 bell)
{
	struct slot *slot = call->seat->slot;

	store_release(&slot->awaits_turn, true);
	bool lives = host_wait(call, &slot->bell, bell);

	store_release(&slot->awaits_turn, false);
	return lives;
}

static bool await_bell(struct call *call, bool may_claim)
{
	const struct seat *seat = call->seat;
	u64 *turn = &seat->control->turn, mine = turn_of(seat, seat->task);

	for (;;) {
		u32 bell = load_acquire(&seat->slot->bell);

		if (may_claim)
			want(seat);
		if (load_acquire(turn) == mine || (may_claim && shared_replace(turn, 0, mine)))
			return true;
		/* The holder may be spinning, and only the monitor can find that out. */
		if (may_claim && !shared_swap(&seat->control->watched, 1))
			host_nudge(call);
		if (!sleep_for_turn(call, bell))
			return false;
	}
}

/* For a follower, which is only ever given the turn. */
bool turn_await(struct call *call)
{
	return await_bell(call, false);
}

/* Takes the turn if it is free, and otherwise joins those that want it. */
bool turn_ask(struct call *call)
{
	const struct seat *seat = call->seat;

	if (shared_replace(&seat->control->turn, 0, turn_of(seat, seat->task)))
		return true;
	want(seat);
	return false;
}

void turn_withdraw(const struct seat *seat)
{
	shared_and(&seat->control->wanting[seat->task / WORD_BITS],
		   ~(1UL << seat->task % WORD_BITS));
}

bool turn_take(struct call *call)
{
	if (turn_ask(call))
		return true;
	bool taken = await_bell(call, true);

	turn_withdraw(call->seat);
	return taken;
}

/* The first task after that one, going round, that wants the turn; or -1. */
static s64 next_wanting(const struct control *control, u32 after)
{
	u32 words = (u32)smaller(control->slots_used, SLOT_COUNT - 1) / WORD_BITS + 1;

	for (u32 i = 0; i <= words; i++) {
		u32 index = (after / WORD_BITS + i) % words;
		u64 bits = load_acquire(&control->wanting[index]);

		if (!i)
			bits &= ~1UL << after % WORD_BITS;
		if (bits)
			return index * WORD_BITS + (u32)__builtin_ctzl(bits);
	}
	return -1;
}

bool turn_is_wanted(const struct control *control)
{
	return next_wanting(control, 0) >= 0;
}

void turn_release(struct call *call)
{
	const struct seat *seat = call->seat;
	struct control *control = seat->control;

	do {
		s64 next = next_wanting(control, seat->task);

		if (next >= 0) {
			turn_give(call, (u32)next);
			return;
		}
		shared_swap(&control->turn, 0);
		/* A task that asked just now may have seen the turn held, and gone to sleep. */
	} while (turn_is_wanted(control) &&
		 shared_replace(&control->turn, 0, turn_of(seat, seat->task)));
}

/*
 * The monitor does not hold the turn, so a task that it sees wanting that may have had it by now,
 * or be halted. So it only wakes them all, and one takes the turn.
 */
void turn_offer(struct control *control)
{
	for (u32 task = 0; task < smaller(control->slots_used, SLOT_COUNT); task++)
		if (load_acquire(&control->wanting[task / WORD_BITS]) >> task % WORD_BITS & 1)
			turn_ring(slot_of(control, task));
}

void turn_pass(struct call *call)
{
	turn_release(call);
	turn_take(call);
}

#include "monitor/flow/overlays.h"

#include <stdlib.h>

#include "base/order.h"
#include "monitor/flow/lengths.h"
#include "monitor/tasks/board.h"

/* For all channels together. Past it, a write that differs is a divergence. */
#define OVERLAY_BYTES_MAX (256 * MIB)

/*
 * A process that reads a file may be behind one that overwrites it. So an overlay outlasts the
 * write that covers it by this many further writes.
 */
#define COVERED_WRITES_MAX 1024

/* A writer in ipmon does not wake the monitor. */
#define POLL_SECONDS 0.001

struct overlay {
	u64 ticket, position;
	u64 offered;	/* By the leader, in bytes or messages. */
	u64 extent;	/* The start of that which the kernel may have taken. */
	u64 consumed;	/* By reads. */
	u64 covered_by; /* In a file: the ticket of a write that has replaced all of it. */
	bool restores;	/* In a file: the variants wrote the same bytes over another overlay. */
	TAILQ_ENTRY(overlay) link;
	u64 size;
	u8 bytes[];
};

/* In the order of their tickets, which but for a file is that of their positions too. */
TAILQ_HEAD(overlay_queue, overlay);

static struct overlaid_duct {
	struct overlay_queue overlays;
	u64 born;
	u64 forgotten; /* The furthest position, or in a file ticket, that a freed overlay served.
			*/
	bool has_differed, has_departed;
} overlaid[DUCTS_MAX];

struct sleeper {
	struct fiber *fiber;
	u16 duct;
	LIST_ENTRY(sleeper) link;
};

static LIST_HEAD(, sleeper) sleepers;
static u64 bytes_kept;

static struct followers_duct *on_board(u16 duct)
{
	return &board_get()[duct].followers;
}

bool overlays_await(struct task *task, u16 duct, const struct place *place)
{
	struct sleeper sleeper = { .fiber = fiber_current(), .duct = duct };

	LIST_INSERT_HEAD(&sleepers, &sleeper, link);
	while (!task->tracee.dead && !channel_is_due(on_board(duct), place)) {
		task->seat.slot->awaits_data = true;
		fiber_sleep(POLL_SECONDS);
		task->seat.slot->awaits_data = false;
	}
	LIST_REMOVE(&sleeper, link);
	return !task->tracee.dead;
}

void overlays_note_checked(u16 duct, const struct place *place)
{
	struct sleeper *sleeper;

	channel_note_checked(on_board(duct), place);
	LIST_FOREACH (sleeper, &sleepers, link)
		if (sleeper->duct == duct)
			fiber_wake(sleeper->fiber);
}

static void drop(struct overlaid_duct *state, struct overlay *overlay, u64 served)
{
	state->forgotten = larger(state->forgotten, served);
	bytes_kept -= sizeof(*overlay) + overlay->size;
	TAILQ_REMOVE(&state->overlays, overlay, link);
	free(overlay);
}

/* Forgets the duct's earlier channel. NULL if the place is that of an earlier one. */
static struct overlaid_duct *state_of(u16 duct, const struct place *place)
{
	struct overlaid_duct *state = &overlaid[duct];
	struct overlay *overlay, *next;

	if (place->born < state->born)
		return NULL;
	if (place->born > state->born || !state->born) {
		TAILQ_FOREACH_SAFE (overlay, &state->overlays, link, next)
			drop(state, overlay, 0);
		*state = (struct overlaid_duct){ .born = place->born };
		TAILQ_INIT(&state->overlays);
		store_release(&on_board(duct)->differs_until, 0);
	}
	return state;
}

static u64 end_of(const struct overlay *overlay)
{
	return overlay->position + overlay->extent;
}

static bool overlaps(const struct overlay *overlay, u64 start, u64 end)
{
	return overlay->extent && overlay->position < end && start < end_of(overlay);
}

/* A write begins where the kernel stopped taking the one before it. */
static void cut_off(struct overlaid_duct *state, u64 position)
{
	struct overlay *overlay, *earlier;

	TAILQ_FOREACH_REVERSE_SAFE(overlay, &state->overlays, overlay_queue, link, earlier)
	{
		if (end_of(overlay) <= position)
			return;
		overlay->extent = position - smaller(overlay->position, position);
		if (overlay->consumed >= overlay->extent)
			drop(state, overlay, overlay->extent ? position : 0);
	}
}

static bool has_live_overlay(const struct overlaid_duct *state, u64 start, u64 end)
{
	const struct overlay *overlay;

	TAILQ_FOREACH (overlay, &state->overlays, link)
		if (!overlay->restores && !overlay->covered_by && overlaps(overlay, start, end))
			return true;
	return false;
}

static bool keep(u16 duct, const struct place *place, u64 extent, const struct data *own)
{
	struct followers_duct *shared = on_board(duct);
	u64 size = own ? own->size : 0;

	if (bytes_kept + sizeof(struct overlay) + size > OVERLAY_BYTES_MAX)
		return false;
	struct overlay *overlay = must(malloc(sizeof(*overlay) + size));

	*overlay = (struct overlay){ .ticket = place->ticket,
				     .position = place->position,
				     .offered = extent,
				     .extent = extent,
				     .restores = !own,
				     .size = size };
	if (size)
		memcpy(overlay->bytes, own->bytes, size);
	bytes_kept += sizeof(*overlay) + size;
	TAILQ_INSERT_TAIL(&overlaid[duct].overlays, overlay, link);
	overlaid[duct].has_differed = true;
	shared->born = place->born;
	store_release(&shared->differs_until, larger(shared->differs_until, end_of(overlay)));
	return true;
}

bool overlays_note_write(u16 duct, const struct place *place, u64 extent, const struct data *own)
{
	struct overlaid_duct *state = state_of(duct, place);

	/* Later writes have gone by one whose task was killed before it could begin. */
	if (!state || place->ticket <= load_acquire(&on_board(duct)->checked))
		return !own;
	if (place->kind != DUCT_FILE)
		cut_off(state, place->position);
	if (own)
		return !state->has_departed && keep(duct, place, extent, own) &&
		       (place->kind != DUCT_FILE || own->size == extent);
	return place->kind != DUCT_FILE ||
	       !has_live_overlay(state, place->position, place->position + extent) ||
	       keep(duct, place, extent, NULL);
}

void overlays_settle(u16 duct, const struct place *place, u64 written)
{
	struct overlaid_duct *state = state_of(duct, place);
	u64 end = place->position + written;
	struct overlay *overlay, *next;

	if (!state)
		return;
	TAILQ_FOREACH_SAFE (overlay, &state->overlays, link, next) {
		if (overlay->ticket > place->ticket)
			break;
		if (overlay->ticket == place->ticket)
			overlay->extent =
				smaller(overlay->extent, end - smaller(overlay->position, end));
		else if (!overlay->covered_by && overlay->position >= place->position &&
			 end_of(overlay) <= end)
			overlay->covered_by = place->ticket;
		if (overlay->covered_by && overlay->covered_by + COVERED_WRITES_MAX < place->ticket)
			drop(state, overlay, overlay->covered_by);
	}
}

bool overlays_have_been(u16 duct, const struct place *place)
{
	return overlaid[duct].born == place->born && overlaid[duct].has_differed;
}

bool overlays_may_apply(u16 duct, const struct place *place)
{
	if (place->born < on_board(duct)->born)
		return true;
	return state_of(duct, place) && place->position < on_board(duct)->differs_until;
}

/* The file as it was when the read ended: later writes are left out. */
static void apply_to_file(const struct overlaid_duct *state, const struct place *place,
			  const struct data *leaders, struct writer *own)
{
	u64 start = place->position, end = start + leaders->size;
	const struct overlay *overlay;

	put_bytes(own, leaders->bytes, leaders->size);
	TAILQ_FOREACH (overlay, &state->overlays, link) {
		if (overlay->ticket > place->after || !overlaps(overlay, start, end) ||
		    (overlay->covered_by && overlay->covered_by <= place->after))
			continue;
		u64 from = larger(start, overlay->position),
		    size = smaller(end, end_of(overlay)) - from;

		if (overlay->restores)
			memcpy(own->start + (from - start), leaders->bytes + (from - start), size);
		else if (overlay->size == overlay->offered)
			memcpy(own->start + (from - start),
			       overlay->bytes + (from - overlay->position), size);
	}
}

static void consume(struct overlaid_duct *state, struct overlay *overlay, u64 count)
{
	overlay->consumed += count;
	if (overlay->consumed >= overlay->extent)
		drop(state, overlay, end_of(overlay));
}

/* Appends what stands for the leader's bytes from one position up to another. */
static void put_part(struct writer *own, const struct overlay *overlay, u64 from, u64 to)
{
	u64 first = from == overlay->position ? 0
					      : lengths_convert(from - overlay->position,
								overlay->offered, overlay->size);
	u64 last = lengths_convert(to - overlay->position, overlay->offered, overlay->size);

	put_bytes(own, overlay->bytes + first, last - first);
}

static void apply_to_stream(struct overlaid_duct *state, u64 start, bool consumes,
			    const struct data *leaders, struct writer *own)
{
	u64 done = start, end = start + leaders->size;
	struct overlay *overlay, *next;

	TAILQ_FOREACH_SAFE (overlay, &state->overlays, link, next) {
		if (overlay->position >= end)
			break;
		if (!overlaps(overlay, done, end))
			continue;
		u64 from = larger(done, overlay->position), to = smaller(end, end_of(overlay));

		put_bytes(own, leaders->bytes + (done - start), from - done);
		put_part(own, overlay, from, to);
		done = to;
		if (consumes)
			consume(state, overlay, to - from);
	}
	put_bytes(own, leaders->bytes + (done - start), end - done);
}

static void apply_to_message(struct overlaid_duct *state, u64 position, bool consumes,
			     const struct data *leaders, struct writer *own)
{
	struct overlay *overlay;

	TAILQ_FOREACH (overlay, &state->overlays, link)
		if (overlay->position >= position)
			break;
	if (!overlay || overlay->position != position) {
		put_bytes(own, leaders->bytes, leaders->size);
		return;
	}
	put_bytes(own, overlay->bytes, overlay->size);
	if (consumes)
		consume(state, overlay, 1);
}

/* The most that the variant's own bytes can come to. */
static u64 room_for(const struct overlaid_duct *state, const struct place *place, u64 size)
{
	u64 room = size, end = place->position + (place->kind == DUCT_MESSAGES ? 1 : size);
	const struct overlay *overlay;

	TAILQ_FOREACH (overlay, &state->overlays, link) {
		if (place->kind == DUCT_FILE || overlay->position >= end)
			break;
		room += overlaps(overlay, place->position, end) ? overlay->size : 0;
	}
	return room;
}

bool overlays_apply(struct task *task, u16 duct, const struct place *place, bool consumes,
		    struct data *bytes)
{
	struct overlaid_duct *state = state_of(duct, place);

	if (!state || (place->kind == DUCT_FILE ? place->after < state->forgotten
						: !consumes && place->position < state->forgotten))
		return false;
	u64 room = room_for(state, place, bytes->size);
	struct writer own = { .start = task_keep(task, malloc(room + 1)), .room = room };

	if (place->kind == DUCT_FILE)
		apply_to_file(state, place, bytes, &own);
	else if (place->kind == DUCT_MESSAGES)
		apply_to_message(state, place->position, consumes, bytes, &own);
	else
		apply_to_stream(state, place->position, consumes, bytes, &own);
	*bytes = (struct data){ .size = own.size, .bytes = own.start };
	return !own.failed;
}

bool overlays_depart(u16 duct, const struct place *place, u64 end)
{
	struct overlaid_duct *state = state_of(duct, place);
	const struct overlay *overlay;

	if (!state)
		return false;
	state->has_departed = true;
	/* The end is of no use against a write that began after the leader had looked. */
	TAILQ_FOREACH (overlay, &state->overlays, link)
		if (overlay->ticket > place->after && !overlay->restores)
			return false;
	return place->position >= end || !has_live_overlay(state, place->position, end);
}

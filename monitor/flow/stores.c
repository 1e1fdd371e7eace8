/*
 * Compares the stores that the variants have made through shared mappings of a file. The leader
 * names the blocks that it has touched, each follower adds its own and answers with digests of them
 * all, and the leader checks those against the file. It then shows a block that differs to the
 * followers, so that the report has both sides.
 */
#include <limits.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/calls/mappings.h"
#include "monitor/flow/internal.h"
#include "monitor/tasks/maps.h"
#include "report/side.h"

/* Below this lie programs that cannot move, whose addresses look like ordinary numbers. */
#define ADDRESS_MIN (1UL << 40)

#define POLL_SECONDS 0.001
#define TURN_POLLS_MAX 200

struct comparison {
	const struct stretch *stretch;
	bool *differs; /* For each block. */
	bool any_differs;
};

static void agree(struct task *task, const struct stretch *stretch, Dmvx__Stores *stores)
{
	Dmvx__Annex annex = DMVX__ANNEX__INIT;

	stores->number = stretch->file->number;
	stores->keeps = stretch->file->kept;
	annex.stores = stores;
	aside_agree(task, ROW_mapped_stores, &annex);
}

static void show(struct task *task, const struct stretch *stretch, struct range part)
{
	Dmvx__Stores stores = DMVX__STORES__INIT;

	stores.start = part.start;
	stores.end = part.end;
	stores.path = (char *)stretch->path;
	stores.has_shown = true;
	stores.shown = (ProtobufCBinaryData){ range_size(part),
					      (u8 *)block_read(stretch->file->fd, part) };
	agree(task, stretch, &stores);
}

/* Where the process has memory, in order. */
static const struct range *own_memory(struct task *task, size_t *count)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct range *ranges = must(malloc(sizeof(*ranges)));
	struct mapping mapping;

	for (*count = 0; mapping_next(maps, &mapping); ranges[(*count)++] = mapping.range)
		ranges = must(reallocarray(ranges, *count + 1, sizeof(*ranges)));
	return task_keep(task, ranges);
}

static int compare_place(const void *address, const void *range)
{
	u64 word = *(const u64 *)address;
	const struct range *memory = range;

	return (word >= memory->end) - (word < memory->start);
}

/* The first word of the block that points into that memory, or an empty range. */
static struct range find_address(const struct stretch *stretch, struct range block,
				 const struct range *memory, size_t count)
{
	const u8 *bytes = block_read(stretch->file->fd, block);
	u64 word;

	for (u64 at = ROUND_UP(block.start, sizeof(word)); at + sizeof(word) <= block.end;
	     at += sizeof(word)) {
		memcpy(&word, bytes + (at - block.start), sizeof(word));
		if (word >= ADDRESS_MIN &&
		    bsearch(&word, memory, count, sizeof(*memory), compare_place))
			return (struct range){ at, at + sizeof(word) };
	}
	return (struct range){ 0 };
}

/* Nobody outside the run knows the leader's addresses, so those count even if the rest cannot. */
static void show_differences(struct task *task, const struct comparison *comparison)
{
	const struct stretch *stretch = comparison->stretch;
	size_t count = 0;
	const struct range *memory = stretch->file->doubt ? own_memory(task, &count) : NULL;

	if (memory)
		notice("%s has changed other than by the program's stores and writes, so stores to "
		       "it "
		       "are checked only for addresses",
		       stretch->path);
	for (u32 i = 0; i < blocks_count(stretch->range) && peers_live(); i++) {
		struct range part = block_range(stretch->range, i);

		if (comparison->differs[i] && memory)
			part = find_address(stretch, part, memory, count);
		if (comparison->differs[i] && range_size(part))
			show(task, stretch, part);
	}
}

static void compare(struct task *task, const struct stretch *stretch)
{
	struct mapped_file *file = stretch->file;
	u32 count = blocks_count(stretch->range);
	const bool *touched =
		stretch->whole ? NULL : blocks_touched(task, file->number, stretch->range);
	struct comparison comparison = { .stretch = stretch,
					 .differs =
						 task_keep(task, calloc(count + 1, sizeof(bool))) };
	Dmvx__Stores stores = DMVX__STORES__INIT;

	stores.start = stretch->range.start;
	stores.end = stretch->range.end;
	stores.goes_on = stretch->goes_on;
	stores.blocks = task_keep(task, calloc(count + 1, sizeof(u32)));
	for (u32 i = 0; i < count; i++)
		if (!touched || touched[i])
			stores.blocks[stores.n_blocks++] = i;
	task->in_hand.comparison = &comparison;
	agree(task, stretch, &stores);
	task->in_hand.comparison = NULL;
	if (comparison.any_differs) {
		outside_search(file);
		/* Another group may have come to the file meanwhile. */
		if (file->doubt != DOUBT_UNORDERED)
			show_differences(task, &comparison);
	}
	if (stretch->goes_on)
		blocks_forget_touches(task, file->number, stretch->range);
}

void stores_heard(struct task *task, const Dmvx__Verdict *verdict)
{
	struct comparison *comparison = task->in_hand.comparison;
	u8 digest[DIGEST_SIZE];

	if (!comparison || verdict->digests.len != verdict->n_blocks * DIGEST_SIZE)
		return;
	const struct stretch *stretch = comparison->stretch;
	u32 count = blocks_count(stretch->range);

	for (size_t i = 0; i < smaller(verdict->n_blocks, count) && verdict->blocks[i] < count;
	     i++) {
		block_digest(digest, stretch->file->fd,
			     block_range(stretch->range, verdict->blocks[i]),
			     task->seat.plan->secret);
		if (memcmp(digest, verdict->digests.data + i * DIGEST_SIZE, DIGEST_SIZE) != 0)
			comparison->any_differs = comparison->differs[verdict->blocks[i]] = true;
	}
}

void stores_compare(struct task *task)
{
	stores_due(task, compare);
}

/*
 * The followers' processes stop only at calls. So they have made the same stores only if the
 * leader's died inside a call whose result it had not recorded, and which was not filling the
 * mapping.
 */
static bool stopped_where_followers_do(const struct task *holder)
{
	const struct slot *slot = holder->seat.slot;

	return slot->unrecorded &&
	       !has_writable_view(holder->process,
				  (struct range){ slot->filled, slot->filled + 1 });
}

static void doubt_all(const struct process *process)
{
	FOR_EACH_VIEW(view, process)
	if (view->writable)
		mapped_file_numbered(view->file)->doubt = DOUBT_UNORDERED;
}

void stores_compare_at_death(struct task *holder, bool was_killed)
{
	/* A dead task's own fiber may have ended, and the followers' answers must wake this one. */
	holder->tracee.fiber = fiber_current();
	/* It may have lent the turn, and no newcomer must take that now. */
	turn_give(&holder->call, holder->seat.task);
	if (stopped_where_followers_do(holder))
		stores_due_at_end(holder, compare);
	else if (was_killed)
		doubt_all(holder->process);
	views_leave(holder->process);
}

/* While the process still lives, so that a difference can decide its status. */
void stores_compare_before_death(struct task *task)
{
	const struct group *group = task->process->group;
	const struct cursors *cursors = &task->seat.control->cursors;

	if (!group_seats(task) || !has_writable_view(task->process, EVERYTHING))
		return;
	for (unsigned i = 0; i < TURN_POLLS_MAX && !task->tracee.dead; i++) {
		/* It can run no call here, and so must not have to wait for room in the ring. */
		if ((group_holder(group) == task || turn_ask(&task->call)) &&
		    cursors->head - load_acquire(&cursors->tail) < RING_SIZE / 2) {
			turn_withdraw(&task->seat);
			stores_compare_at_death(task, true);
			return;
		}
		fiber_sleep(POLL_SECONDS);
	}
}

static void describe(Dmvx__Side *side, const struct writer *entry, const Dmvx__Stores *stores,
		     const u8 *bytes)
{
	side_set_call(side, ROW_mapped_stores, entry->start, entry->size);
	side_set_data(side, bytes, stores->shown.len);
	MESSAGE_SET(side, data_offset, stores->start);
	side->descriptor = stores->path;
}

static void raise_difference(struct task *task, const struct received *record, const u8 *own)
{
	const Dmvx__Stores *stores = record->annex->stores;
	Dmvx__Side leader = DMVX__SIDE__INIT, follower = DMVX__SIDE__INIT;
	struct failure failure =
		failure_diverged(task->process->group, task, DMVX__DIVERGENCE__KIND__DATA, NULL);
	u32 length = (u32)strnlen(stores->path, PATH_MAX);
	u8 space[1 + sizeof(length) + PATH_MAX];
	struct writer entry = { .start = space, .room = sizeof(space) };

	put_byte(&entry, POINTEE_BYTES);
	put_bytes(&entry, &length, sizeof(length));
	put_bytes(&entry, stores->path, length);
	describe(&leader, &entry, stores, stores->shown.data);
	describe(&follower, &entry, stores, own);
	side_trim_data(&leader, &follower, BLOCK_SIZE);
	failure.position = record->position;
	failure.divergence.took_effect = !stores->keeps;
	failure.divergence.leader = &leader;
	failure.divergence.follower = &follower;
	task_raise(task, &failure);
}

static bool is_well_formed(const Dmvx__Stores *stores)
{
	if (!stores || stores->start > stores->end || stores->end > INT64_MAX)
		return false;
	u64 size = stores->end - stores->start;

	return stores->has_shown
		       ? size && size == stores->shown.len && size <= BLOCK_SIZE && stores->path
		       : size <= MAPPED_SIZE_MAX;
}

bool stores_follow(struct task *task, const struct received *record)
{
	const Dmvx__Stores *stores = record->annex->stores;

	if (!is_well_formed(stores))
		return false;
	const struct copy *copy = copy_find(stores->number);
	struct range range = { stores->start, stores->end };
	const u8 *own = copy && stores->has_shown ? block_read(copy->fd, range) : NULL;

	if (own && memcmp(own, stores->shown.data, stores->shown.len) != 0) {
		raise_difference(task, record, own);
		return true;
	}
	agreement_answer(task, record);
	watch_tell_checked(task->process->group);
	if (stores->goes_on)
		blocks_forget_touches(task, stores->number, range);
	return true;
}

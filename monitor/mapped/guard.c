/* Guards a process's anonymous shared memory, and gives it back. */
#include <linux/capability.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/mapped/member.h"
#include "monitor/tasks/maps.h"
#include "monitor/tasks/window.h"

#define ANONYMOUS_NAME "/dev/zero"
#define LIBC_NAME "/libc.so.6"

/* What a process has mapped, as far as guarding is concerned. */
struct inventory {
	struct range libc;
	bool has_other; /* Shared memory of a kind or in a place that cannot be guarded. */
	u32 count;
	struct {
		struct range range;
		u8 rights;
	} unguarded[GUARDED_MAX];
};

bool guard_overlaps(const struct process *process, struct range addresses)
{
	const struct member *member = member_of(process);

	for (u32 i = 0; member && i < member->count; i++)
		if (addresses.start < member->guarded[i].end &&
		    addresses.end > member->guarded[i].start)
			return true;
	return false;
}

static void note_shared(struct inventory *inventory, struct process *process,
			const struct mapping *mapping)
{
	u32 guarded = member_of(process) ? member_of(process)->count : 0;

	if (strncmp(mapping->name, ANONYMOUS_NAME, strlen(ANONYMOUS_NAME)) != 0) {
		inventory->has_other |= mapping->writable;
	} else if (mapping->executable || guarded + inventory->count == GUARDED_MAX ||
		   !traps_in_arena(process, mapping->range)) {
		inventory->has_other = true;
	} else {
		inventory->unguarded[inventory->count].range = mapping->range;
		inventory->unguarded[inventory->count++].rights =
			(mapping->readable ? PROT_READ : 0) | (mapping->writable ? PROT_WRITE : 0);
	}
}

static struct inventory inventory_of(struct task *task)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct inventory inventory = { .has_other = !maps };
	struct mapping mapping;

	while (mapping_next(maps, &mapping)) {
		if (mapping.executable && strstr(mapping.name, LIBC_NAME))
			inventory.libc =
				(struct range){ inventory.libc.start ?: mapping.range.start,
						mapping.range.end };
		if (mapping.shared && !window_overlaps(mapping.range.start, 1) &&
		    !guard_overlaps(task->process, mapping.range))
			note_shared(&inventory, task->process, &mapping);
	}
	return inventory;
}

/* Guarded memory needs a filter, and no_new_privs would change what the program's execs do. */
static bool gets_filter_freely(const struct task *task)
{
	AUTO_FCLOSE FILE *status = tracee_open_proc(&task->tracee, "status");
	char line[256];

	while (status && fgets(line, sizeof(line), status))
		if ((!strncmp(line, "CapEff:", 7) &&
		     strtoull(line + 7, NULL, 16) >> CAP_SYS_ADMIN & 1) ||
		    (!strncmp(line, "NoNewPrivs:", 11) && strtoul(line + 11, NULL, 10)))
			return true;
	return false;
}

const char *guard_obstacle(struct task *task)
{
	if (!detours_exist)
		return "dmvx orders single accesses only on x86-64";
	FOR_EACH_VIEW(view, task->process)
	if (view->watched)
		return SHARES_A_FILE;
	struct inventory inventory = inventory_of(task);

	if (inventory.has_other)
		return "they share memory of an unusual kind, or in too many pieces";
	if (!inventory.libc.start)
		return "the program is not linked dynamically with glibc";
	if (!member_of(task->process) && !gets_filter_freely(task))
		return "their parent had given up its privileges";
	return NULL;
}

bool guard_is_complete(struct task *task)
{
	struct inventory inventory = inventory_of(task);

	return !inventory.count && !inventory.has_other;
}

/* Tells the detours and ipmon what is guarded. */
static void publish(struct task *task)
{
	const struct member *member = member_of(task->process);
	struct touch *touch = &task->seat.control->touch;

	task->seat.slot->guarded = true;
	touch->mark = (u32)task->tracee.tid;
	touch->low = UINT64_MAX;
	touch->high = 0;
	touch->count = member->count;
	for (u32 i = 0; i < member->count; i++) {
		touch->guarded[i] = member->guarded[i];
		touch->low = smaller(touch->low, member->guarded[i].start);
		touch->high = larger(touch->high, member->guarded[i].end);
	}
}

/* The lowest place with a gap on both sides, so that an access which runs over an end faults. */
static u64 place_alias(const struct task *task, u64 size)
{
	const struct member *member = member_of(task->process);
	u64 area = task->seat.window + WINDOW_ALIASES, place = area;

	for (u32 i = 0; i < member->count;) {
		const struct guarded *other = &member->guarded[i++];

		if (place < other->end + other->shift + PAGE_SIZE_MAX &&
		    place + size + PAGE_SIZE_MAX > other->start + other->shift) {
			place = other->end + other->shift + PAGE_SIZE_MAX;
			i = 0;
		}
	}
	return place + size <= area + ALIASES_SIZE ? place : 0;
}

static bool guard_one(struct task *task, struct range range, u8 rights)
{
	struct member *member = member_of(task->process);
	u64 size = range_size(range), alias = place_alias(task, size);

	/* With an old size of 0, mremap makes a second mapping of shared memory. */
	if (!alias || is_error(TASK_CALL(task, SYS_mremap, range.start, 0, size,
					 MREMAP_MAYMOVE | MREMAP_FIXED, alias)))
		return false;
	member->rights[member->count] = rights;
	member->guarded[member->count++] =
		(struct guarded){ range.start, range.end, alias - range.start };
	traps_cover(task, range);
	return !TASK_CALL(task, SYS_mprotect, range.start, size, PROT_NONE);
}

bool guard_memory(struct task *task, bool for_new_crew)
{
	struct inventory inventory = inventory_of(task);

	if (for_new_crew && !member_start_crew(task))
		return false;
	struct member *member = member_of(task->process);
	bool is_done = !inventory.has_other && detours_start(task);

	member->is_guarded = true;
	member->libc = inventory.libc;
	for (u32 i = 0; is_done && i < inventory.count; i++)
		is_done = guard_one(task, inventory.unguarded[i].range,
				    inventory.unguarded[i].rights);
	publish(task);
	return is_done;
}

void guard_inherit(struct task *task)
{
	if (crew_is_guarded(task->process))
		publish(task);
}

static void drop(struct task *task, u32 index)
{
	struct member *member = member_of(task->process);
	struct guarded *guarded = &member->guarded[index];

	TASK_CALL(task, SYS_munmap, guarded->start + guarded->shift, guarded->end - guarded->start);
	*guarded = member->guarded[--member->count];
	member->rights[index] = member->rights[member->count];
}

bool guard_forget(struct task *task, struct range addresses)
{
	struct member *member = member_of(task->process);

	for (u32 i = 0; i < member->count; i++) {
		struct range own = { member->guarded[i].start, member->guarded[i].end };
		u64 common = range_size(range_common(own, addresses));

		if (common && common != range_size(own))
			return false;
	}
	for (u32 i = member->count; i--;)
		if (range_holds(addresses, member->guarded[i].start))
			drop(task, i);
	publish(task);
	return true;
}

void guard_lift(struct task *task)
{
	struct member *member = member_of(task->process);

	detours_unpatch(task);
	while (member->count) {
		const struct guarded *first = &member->guarded[0];

		TASK_CALL(task, SYS_mprotect, first->start, first->end - first->start,
			  member->rights[0]);
		drop(task, 0);
	}
	member->is_guarded = false;
	member->offers_turns = true;
	task->seat.slot->guarded = false;
}

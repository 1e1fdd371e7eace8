/*
 * The filter lets munmap, mprotect and madvise through, since allocators make them all the time. So
 * watched views go into an arena, far from other memory, and a process that has one gets a second
 * filter, which traps those calls there. A view at an address that the program chose needs another.
 */
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "monitor/mapped/internal.h"
#include "monitor/tasks/window.h"

#define ARENA_SIZE (64 * GIB)

/* A filter computes with 32 bits, so it counts addresses in units, and traps a little too much. */
#define UNIT_SHIFT 17
#define UNIT (1UL << UNIT_SHIFT)
#define HIGH_MASK 0xffff
#define UNITS_MASK (((u64)HIGH_MASK << 32 | UINT32_MAX) >> UNIT_SHIFT)

/* Every supported ISA is little-endian. This leaves the argument's units in the accumulator. */
#define LOAD_UNITS(index)                                                                         \
	BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args[index])),           \
		BPF_STMT(BPF_ALU | BPF_RSH | BPF_K, UNIT_SHIFT), BPF_STMT(BPF_MISC | BPF_TAX, 0), \
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,                                                \
			 offsetof(struct seccomp_data, args[index]) + 4),                         \
		BPF_STMT(BPF_ALU | BPF_AND | BPF_K, HIGH_MASK),                                   \
		BPF_STMT(BPF_ALU | BPF_LSH | BPF_K, 32 - UNIT_SHIFT),                             \
		BPF_STMT(BPF_ALU | BPF_OR | BPF_X, 0)

/* Calls of another ABI need no test: the first filter traps them all. */
static s64 add_filter(struct task *task, struct range addresses)
{
	u32 first = (u32)(addresses.start / UNIT);
	u32 last = (u32)smaller((addresses.end - 1) / UNIT, UNITS_MASK);
	const struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_munmap, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_mprotect, 2, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_madvise, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		LOAD_UNITS(0),
		BPF_JUMP(BPF_JMP | BPF_JGT | BPF_K, last, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_ST, 0),
		LOAD_UNITS(1),
		BPF_STMT(BPF_LDX | BPF_MEM, 0),
		BPF_STMT(BPF_ALU | BPF_ADD | BPF_X, 0),
		/* What was cut off the address and the length can add up to one more unit. */
		BPF_JUMP(BPF_JMP | BPF_JGE | BPF_K, first ? first - 1 : 0, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_TRACE),
	};
	struct sock_fprog program = { COUNT_OF(code),
				      (struct sock_filter *)stage_bytes(task, code, sizeof(code)) };

	return TASK_CALL(task, SYS_seccomp, SECCOMP_SET_MODE_FILTER,
			 SECCOMP_FILTER_FLAG_TSYNC | SECCOMP_FILTER_FLAG_TSYNC_ESRCH,
			 stage_bytes(task, &program, sizeof(program)));
}

static bool range_covers(struct range outer, struct range inner)
{
	return outer.start <= inner.start && inner.end <= outer.end;
}

/*
 * Filters cannot be removed, outlast an exec, and slow every call down. So each reaches twice as
 * far to both sides as the one before, and the last that there is room for covers everything.
 */
void traps_cover(struct task *task, struct range addresses)
{
	struct traps *traps = &task->process->traps;
	u64 start = space_of(task->process)->arena, margin = UNIT << traps->count;
	struct range arena = { start, start + ARENA_SIZE };

	for (unsigned i = 0; i < traps->count; i++)
		if (range_covers(traps->ranges[i], addresses))
			return;
	if (start && range_covers(arena, addresses))
		addresses = arena;
	addresses.start -= smaller(addresses.start, margin);
	addresses.end += margin;
	if (traps->count == COUNT_OF(traps->ranges) - 1)
		addresses = EVERYTHING;
	s64 result = add_filter(task, addresses);

	/* A process that has given up CAP_SYS_ADMIN can get a filter only with no_new_privs. */
	if (result == -EACCES && !TASK_CALL(task, SYS_prctl, PR_SET_NO_NEW_PRIVS, 1))
		result = add_filter(task, addresses);
	if (result)
		task_fail(task, "cannot add a seccomp filter for a shared mapping of a file: %s",
			  strerror((int)-result));
	traps->ranges[traps->count++] = addresses;
}

/* Going by the kernel's own choice, it is as random, and as alike in the variants, as other data.
 */
static u64 choose_arena(struct task *task)
{
	s64 usual = TASK_CALL(task, SYS_mmap, 0, page_size(), PROT_NONE,
			      MAP_PRIVATE | MAP_ANONYMOUS, ~0UL);

	if (is_error(usual))
		return 0;
	TASK_CALL(task, SYS_munmap, (u64)usual, page_size());
	u64 start = (u64)usual - smaller((u64)usual, 2 * ARENA_SIZE);

	return window_overlaps(start, ARENA_SIZE) ? 0 : start;
}

u64 traps_place(struct task *task, u64 size)
{
	struct space *space = space_of(task->process);

	if (!space->arena)
		space->arena = choose_arena(task);
	u64 place = space->arena;

	FOR_EACH_VIEW(view, task->process)
	{
		if (view->range.start >= place && view->range.start - place >= size)
			break;
		place = larger(place, view->range.end);
	}
	return space->arena && size <= ARENA_SIZE && place - space->arena <= ARENA_SIZE - size
		       ? place
		       : 0;
}

/* Such memory has no view, so the places go round the arena's upper half. They are only hints. */
u64 traps_place_anonymous(struct task *task, u64 size)
{
	struct space *space = space_of(task->process);
	u64 half = ARENA_SIZE / 2, room = ROUND_UP(smaller(size, half), UNIT) + UNIT;

	if (!space->arena)
		space->arena = choose_arena(task);
	if (!space->arena || room > half)
		return 0;
	space->anonymous_used =
		(space->anonymous_used + room > half ? 0 : space->anonymous_used) + room;
	return space->arena + half + space->anonymous_used - room;
}

bool traps_in_arena(const struct process *process, struct range addresses)
{
	u64 start = process->space ? process->space->arena : 0;

	return start && range_covers((struct range){ start, start + ARENA_SIZE }, addresses);
}

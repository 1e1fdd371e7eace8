/*
 * The bases from which the kernel hands out data addresses. They are set once, at the exec, so
 * that brk and anonymous mmap never need the monitor.
 *
 * No call sets the base for mappings. But with its own randomisation off, the kernel puts that base
 * as far below the top as the stack may grow. So the exec runs with a stack limit that leads to the
 * base we want. Where that is not allowed, the addresses above our base are reserved instead.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"

#define PERSONALITY_QUERY 0xffffffff
#define STACK_GUARD_PAGES 256
#define ARGUMENTS_LEAST (128 * KIB)  /* What exec takes, however low the stack limit is. */
#define STACK_ROOM_LEAST (128 * MIB) /* What the kernel leaves, however low the limit is. */

/* The program cannot change its personality, so it has the one that we inherited too. */
static u64 usual_personality;
static bool kernel_randomises;

bool bases_start(struct error *error)
{
	AUTO_FCLOSE FILE *setting = fopen("/proc/sys/kernel/randomize_va_space", "re");
	unsigned size;

	kernel_randomises = !setting || fgetc(setting) != '0';
	usual_personality = (u64)personality(PERSONALITY_QUERY) & ~(u64)ADDR_NO_RANDOMIZE;
	return !prctl(PR_SET_MM, PR_SET_MM_MAP_SIZE, &size, 0, 0) ||
	       fail(error,
		    "cannot place a program's stack and heap, as prctl(PR_SET_MM_MAP) fails: %s; "
		    "allow it, on a kernel that is built with CONFIG_CHECKPOINT_RESTORE",
		    strerror(errno));
}

/* It aims high by the page that bases_set_mappings() probes with, and by x86's unused last one. */
static u64 limit_that_gives(u64 base)
{
	u64 top = 1UL << (64 - __builtin_clzl((u64)__builtin_frame_address(0)));

	return top - (STACK_GUARD_PAGES + 2) * page_size() - base;
}

/* The stack limit also bounds the arguments, and a higher one must not let more of them through. */
static bool arguments_surely_fit(const struct task *task, u64 limit)
{
	return stage_size(task) + PATH_MAX < larger(limit / 4, ARGUMENTS_LEAST);
}

static bool set_personality(struct task *task, u64 personality)
{
	return TASK_CALL(task, SYS_personality, personality) >= 0;
}

struct steering layout_steer_exec(struct task *task, u32 stream, const char *executable)
{
	u64 fixed = (usual_personality | ADDR_NO_RANDOMIZE) & ~(u64)ADDR_COMPAT_LAYOUT;
	u64 limit = limit_that_gives(zone_place_data(stream, executable).mappings);
	struct steering steering = { 0 };

	if (prlimit(task->process->pid, RLIMIT_STACK, NULL, &steering.stack))
		return steering;
	steering.fixed = limit <= steering.stack.rlim_max &&
			 arguments_surely_fit(task, steering.stack.rlim_cur) &&
			 set_personality(task, fixed);
	/* A huge limit would put the kernel's own base below ours, where reserving cannot help. */
	if (!steering.fixed)
		limit = smaller(steering.stack.rlim_cur, STACK_ROOM_LEAST);
	if (!prlimit(task->process->pid, RLIMIT_STACK,
		     &(struct rlimit){ limit, steering.stack.rlim_max }, NULL))
		steering.limit = limit;
	return steering;
}

void layout_end_steering(struct task *task, struct steering steering, s64 result)
{
	struct rlimit now;

	if (steering.limit && !prlimit(task->process->pid, RLIMIT_STACK, NULL, &now)) {
		/* The kernel lowers the limit of a program that gains privileges. */
		if (now.rlim_cur != steering.limit)
			steering.stack.rlim_cur = smaller(steering.stack.rlim_cur, now.rlim_cur);
		prlimit(task->process->pid, RLIMIT_STACK, &steering.stack, NULL);
	}
	/* A new image can make no call yet, and bases_set_mappings() does this for it. */
	if (steering.fixed && is_error(result))
		set_personality(task, usual_personality);
}

static s64 reserve(struct task *task, u64 start, u64 size)
{
	return TASK_CALL(task, SYS_mmap, start, size, PROT_NONE,
			 MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE |
				 (start ? MAP_FIXED_NOREPLACE : 0),
			 ~0UL);
}

/* All that the kernel mapped at the exec must be out of the way by now. */
void bases_set_mappings(struct task *task, const struct data_layout *layout)
{
	s64 old = TASK_CALL(task, SYS_personality, usual_personality);
	bool is_random = kernel_randomises && (old < 0 || !(old & ADDR_NO_RANDOMIZE));

	/* The kernel's own choice is as good, and does not count against RLIMIT_AS. */
	if (is_random && !layout->agrees)
		return;
	s64 highest = reserve(task, 0, page_size());

	if (!is_error(highest) && (u64)highest > layout->mappings)
		highest = reserve(task, layout->mappings, (u64)highest - layout->mappings);
	if (is_error(highest))
		task_fail(task,
			  "cannot reserve addresses in %s: %s; lift the hard limit on its stack "
			  "size, or the limit on its address space",
			  task->process->executable, strerror((int)-highest));
}

bool bases_read(const struct task *task, struct prctl_mm_map *map)
{
	/* By their numbers in proc_pid_stat(5). */
	__u64 *const wanted[] = {
		[26] = &map->start_code, [27] = &map->end_code,	 [45] = &map->start_data,
		[46] = &map->end_data,	 [48] = &map->arg_start, [49] = &map->arg_end,
		[50] = &map->env_start,	 [51] = &map->env_end,
	};
	AUTO_FCLOSE FILE *file = tracee_open_proc(&task->tracee, "stat");
	AUTO_FREE char *text = NULL;
	size_t room = 0;

	*map = (struct prctl_mm_map){ .exe_fd = ~0U };
	/* The second field is the program's name, which may hold anything. */
	const char *at = file && getdelim(&text, &room, '\0', file) > 0 ? strrchr(text, ')') : NULL;

	for (size_t field = 3; at && field < COUNT_OF(wanted); field++) {
		at = strchr(at + 1, ' ');
		if (at && wanted[field])
			*wanted[field] = strtoull(at, NULL, 10);
	}
	return at && map->arg_start;
}

/* This moves the heap, and keeps /proc/PID/cmdline, stat and auxv true of the moved image. */
void bases_write(struct task *task, struct start *start)
{
	struct prctl_mm_map *map = &start->map;

	map->auxv_size = (u32)(start->count * sizeof(start->auxiliary[0]));
	map->auxv = (__u64 *)stage_bytes(task, start->auxiliary, map->auxv_size);
	s64 result = TASK_CALL(task, SYS_prctl, PR_SET_MM, PR_SET_MM_MAP,
			       stage_bytes(task, map, sizeof(*map)), sizeof(*map));

	if (result)
		task_fail(task, "cannot move the stack and heap of %s: %s",
			  task->process->executable, strerror((int)-result));
}

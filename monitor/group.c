/* Groups: their buffers, and which task has which slot. */
#include <errno.h>
#include <fcntl.h>
#include <search.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <unistd.h>

#include "base/compare.h"
#include "base/order.h"
#include "base/slab.h"
#include "monitor/carry.h"

/* The monitor maps a buffer as a variant does, from WINDOW_KEPT on. */
#define VIEW_SIZE (WINDOW_RING + 2UL * RING_SIZE - WINDOW_KEPT)
#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

static struct slab_type group_slabs = SLAB_TYPE(struct group);
static void *by_stream;

_Static_assert(offsetof(struct group, stream) == 0, "a stream serves as a key");

static int make_memfd(const char *name, u64 size)
{
	int fd = memfd_create(name, MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd >= 0 && ftruncate(fd, (off_t)size)) {
		close(fd);
		return -1;
	}
	return fd;
}

static u8 *map_shared(u8 *at, u64 size, int fd, u64 offset)
{
	void *mapped = mmap(at, size, PROT_READ | PROT_WRITE, MAP_SHARED | (at ? MAP_FIXED : 0), fd,
			    (off_t)offset);

	return mapped == MAP_FAILED ? NULL : mapped;
}

static bool map_memory(struct group *group)
{
	group->buffer_fd = make_memfd("dmvx-buffer", BUFFER_SIZE);
	group->fetch_fd = make_memfd("dmvx-fetch", FETCH_SIZE);
	if (group->buffer_fd < 0 || group->fetch_fd < 0)
		return false;
	group->buffer = map_shared(NULL, VIEW_SIZE, group->buffer_fd, BUFFER_KEPT);
	group->fetch = map_shared(NULL, FETCH_SIZE, group->fetch_fd, 0);

	/* After this seal, the monitor's is the only writable mapping that there can be. */
	return group->buffer && group->fetch &&
	       map_shared(group->buffer + KEPT_SIZE, BUFFER_SIZE, group->buffer_fd, 0) &&
	       map_shared(group->buffer + VIEW_SIZE - RING_SIZE, RING_SIZE, group->buffer_fd,
			  BUFFER_RING) &&
	       !fcntl(group->buffer_fd, F_ADD_SEALS, FIXED_SIZE) &&
	       !fcntl(group->fetch_fd, F_ADD_SEALS, FIXED_SIZE | F_SEAL_FUTURE_WRITE);
}

struct group *group_create(u32 stream, struct error *error)
{
	struct group *group = slab_new(&group_slabs);

	group->stream = stream;
	TAILQ_INIT(&group->extents);
	LIST_INSERT_HEAD(&run.groups, group, link);
	must(tsearch(group, &by_stream, compare_u32));
	if (!map_memory(group)) {
		fail(error,
		     "cannot make a communication buffer: %s; check the limits on memory, "
		     "address space, open files and file size",
		     strerror(errno));
		group_destroy(group);
		return NULL;
	}
	group->control = (struct control *)(group->buffer + WINDOW_CONTROL - WINDOW_KEPT);
	connector_open(run.connector, stream, group->buffer_fd);
	watch_new_group(group);
	return group;
}

struct group *group_find(u32 stream)
{
	struct group **found = tfind(&stream, &by_stream, compare_u32);

	return found ? *found : NULL;
}

void group_destroy(struct group *group)
{
	if (group->control) {
		stats_absorb(group);
		connector_close(run.connector, group->stream);
	}
	if (group->buffer)
		munmap(group->buffer, VIEW_SIZE);
	if (group->fetch)
		munmap(group->fetch, FETCH_SIZE);
	close(group->buffer_fd);
	close(group->fetch_fd);
	LIST_REMOVE(group, link);
	if (group->progress.close)
		LIST_REMOVE(group, closely_watched);
	if (group_find(group->stream) == group)
		tdelete(group, &by_stream, compare_u32);
	free(group->last_executable);
	free(group->agreement.refusal);
	slab_free(&group_slabs, group);
}

s64 group_free_slot(const struct group *group)
{
	for (u32 slot = 0; slot < SLOT_COUNT; slot++)
		if (!group->tasks[slot])
			return slot;
	return -1;
}

/* The first task to join has the turn. */
void group_join(struct group *group, struct task *task, u32 slot)
{
	task->process->group = group;
	task->seat = (struct seat){
		.plan = run.plan,
		.control = group->control,
		.ring = group->buffer + WINDOW_RING - WINDOW_KEPT,
		.kept = group->buffer,
		.window = run.window,
		.task = slot,
		.slot = (struct slot *)((u8 *)group->control + CONTROL_SIZE +
					(u64)slot * SLOT_SIZE),
	};
	memset(task->seat.slot, 0, offsetof(struct slot, stage));
	task->seat.slot->borrowed = task->process->borrowed;
	task->seat.slot->signal_deferred = task->held;
	group->tasks[slot] = task;
	group->slots_used = (u32)larger(group->slots_used, slot + 1);
	group->control->slots_used = group->slots_used;
	group->control->tasks = count_up(&group->task_count);
	if (count_read(&group->task_count) == 1)
		group->control->turn = turn_of(&task->seat, slot);
}

static struct task *holder_of(const struct group *group, u64 turn)
{
	u64 slot = (turn - run.window - WINDOW_SLOTS) / SLOT_SIZE - 1;

	return slot < SLOT_COUNT ? group->tasks[slot] : NULL;
}

struct task *group_holder(const struct group *group)
{
	return holder_of(group, load_acquire(&group->control->turn));
}

bool group_turn_is_astray(const struct group *group)
{
	u64 turn = load_acquire(&group->control->turn);

	return count_read(&group->task_count) && turn && !holder_of(group, turn);
}

/* Whom a report shows: the holder of the turn, or if that word cannot be trusted, any task. */
static struct task *group_suspect(const struct group *group)
{
	struct task *task = group_holder(group);

	for (u32 slot = 0; !task && slot < group->slots_used; slot++)
		task = group->tasks[slot];
	return task;
}

static void vacate(struct group *group, struct task *task)
{
	u32 slot = task->seat.task;

	stage_release(task);
	if (group->tasks[slot] != task)
		return;
	turn_withdraw(&task->seat);
	group->tasks[slot] = NULL;
	group->control->tasks = count_down(&group->task_count);
}

/* Any of a follower's waiting tasks will do: it passes the turn to whoever's record is next. */
static void pass_turn(struct group *group, struct task *task)
{
	u32 slot = 0;

	if (!run.follower) {
		turn_release(&task->call);
		return;
	}
	while (!group->tasks[slot])
		slot++;
	turn_give(&task->call, slot);
}

void group_leave(struct task *task, bool whole_process)
{
	struct process *process = task->process;
	struct group *group = process->group;
	struct task *member;

	if (whole_process) {
		LIST_FOREACH (member, &process->tasks, link)
			vacate(group, member);
		process->group = NULL;
	} else {
		vacate(group, task);
	}
	if (count_read(&group->task_count)) {
		pass_turn(group, task);
	} else if (run.follower) {
		run_send_mark(DMVX__CONTROL__BODY_FINISHED,
			      (Dmvx__Mark){ .stream = group->stream });
		group_destroy(group);
	} else {
		group->last_pid = process->pid;
		group->last_executable = process->executable ? strdup(process->executable) : NULL;
		connector_flush(run.connector, group->stream);
		group_check_finished(group);
	}
}

/* The leader keeps an empty group until every follower has checked all of its stream. */
void group_check_finished(struct group *group)
{
	if (!count_read(&group->task_count) && !(run_live_peers() & ~group->finished))
		group_destroy(group);
}

bool groups_unchecked(void)
{
	struct group *group;

	LIST_FOREACH (group, &run.groups, link)
		if (!count_read(&group->task_count))
			return true;
	return false;
}

void group_wrecked(struct group *group, const char *detail)
{
	run_freeze(); /* A task that runs has no backtrace. */
	diverge_because(group, group_suspect(group), DMVX__DIVERGENCE__KIND__TAMPER, detail);
	if (run.policy->detach_on_divergence)
		run_end(STATUS_DIVERGED);
}

/* How far the variant has got in the stream. */
u64 group_position(const struct group *group)
{
	const struct cursors *cursors = &group->control->cursors;

	return load_acquire(run.follower ? &cursors->tail : &cursors->head);
}

/* The holder of the turn, if it is in the program's own code. */
struct task *group_busy_task(const struct group *group)
{
	struct task *holder = group_holder(group);

	return holder && holder->running && !load_acquire(&holder->seat.slot->in_call) ? holder
										       : NULL;
}

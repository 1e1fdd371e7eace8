/* Groups: their buffers, and which task has which slot. */
#include <errno.h>
#include <fcntl.h>
#include <search.h>

#include <sys/mman.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/order.h"
#include "base/slab.h"
#include "monitor/peers/keeper.h"
#include "monitor/tasks/internal.h"

/* The monitor maps a buffer as a variant does, from WINDOW_KEPT on. */
#define VIEW_SIZE (WINDOW_RING + 2UL * RING_SIZE - WINDOW_KEPT)
#define POLL_SECONDS 0.0005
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

/* A busy server wraps this in days. By then nothing is left of a stream that has ended. */
u32 group_new_stream(void)
{
	while (!++tasks.streams || group_find(tasks.streams))
		;
	return tasks.streams;
}

struct group *group_create(u32 stream, struct error *error)
{
	struct group *group = slab_new(&group_slabs);

	group->stream = stream;
	TAILQ_INIT(&group->extents);
	LIST_INSERT_HEAD(&tasks.groups, group, link);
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
	group->control->keeper_answers = keeper_is_keeping();
	connector_open(peers_connector(), stream, group->buffer_fd);
	watch_new_group(group);
	return group;
}

struct group *group_find(u32 stream)
{
	struct group **found = tfind(&stream, &by_stream, compare_u32);

	return found ? *found : NULL;
}

struct group *group_next(const struct group *group)
{
	return group ? LIST_NEXT(group, link) : LIST_FIRST(&tasks.groups);
}

void group_destroy(struct group *group)
{
	if (group->control) {
		tasks.setup.group_ends(group);
		connector_close(peers_connector(), group->stream);
	}
	if (group->buffer)
		munmap(group->buffer, VIEW_SIZE);
	if (group->fetch)
		munmap(group->fetch, FETCH_SIZE);
	close(group->buffer_fd);
	close(group->fetch_fd);
	LIST_REMOVE(group, link);
	if (group->watch.on)
		LIST_REMOVE(group, watch.link);
	if (group_find(group->stream) == group)
		tdelete(group, &by_stream, compare_u32);
	free(group->last_executable);

	slab_free(&group_slabs, group);
}

s64 group_free_slot(const struct group *group)
{
	for (u32 slot = 0; slot < SLOT_COUNT; slot++)
		if (!group->tasks[slot])
			return slot;
	return -1;
}

struct seat group_reserve(struct group *group, struct task *task, u32 slot)
{
	struct seat seat = {
		.plan = tasks.setup.plan,
		.control = group->control,
		.ring = group->buffer + WINDOW_RING - WINDOW_KEPT,
		.kept = group->buffer,
		.window = tasks.setup.window,
		.task = slot,
		.slot = (struct slot *)((u8 *)group->control + CONTROL_SIZE +
					(u64)slot * SLOT_SIZE),
	};

	memset(seat.slot, 0, offsetof(struct slot, stage));
	group->tasks[slot] = task;
	group->slots_used = (u32)larger(group->slots_used, slot + 1);
	group->control->slots_used = group->slots_used;
	group->control->tasks = count_up(&group->task_count);
	return seat;
}

/* The first task to join has the turn. */
void group_join(struct group *group, struct task *task, u32 slot)
{
	task->process->group = group;
	task->seat = group_reserve(group, task, slot);
	task->seat.slot->filtered = task->filters;
	task->seat.slot->borrowed = task->process->borrowed;
	task->seat.slot->signal_deferred = task->tracee.signals.deferred;
	if (count_read(&group->task_count) == 1)
		group->control->turn = turn_of(&task->seat, slot);
}

bool group_seats(const struct task *task)
{
	const struct group *group = task->process->group;

	return group && group->tasks[task->seat.task] == task;
}

static struct task *holder_of(const struct group *group, u64 turn)
{
	u64 slot = (turn - tasks.setup.window - WINDOW_SLOTS) / SLOT_SIZE - 1;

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
	if (count_read(&group->task_count))
		tasks.setup.role->pass_turn(group, task);
	else
		tasks.setup.role->emptied(group, process);
}

void group_check_finished(struct group *group)
{
	if (!count_read(&group->task_count) && !(peers_live() & ~group->finished))
		group_destroy(group);
}

/* The holder of the turn, if it is in the program's own code. */
struct task *group_busy_task(const struct group *group)
{
	struct task *holder = group_holder(group);

	return holder && holder->tracee.running && !load_acquire(&holder->seat.slot->in_call)
		       ? holder
		       : NULL;
}

u64 group_position(const struct group *group)
{
	return tasks.setup.role->position(&group->control->cursors);
}

void group_flush(const struct group *group)
{
	connector_flush(peers_connector(), group->stream);
}

bool group_admit(struct task *task)
{
	return !tasks.setup.role->admit || tasks.setup.role->admit(&task->call);
}

struct task *group_inherit_turn(struct task *seated)
{
	for (;; fiber_sleep(POLL_SECONDS)) {
		struct task *holder = group_holder(seated->process->group);

		if (holder && holder->process == seated->process) {
			/* It may have died in a call, and so with the turn lent. */
			shared_and(&holder->seat.control->turn, ~(u64)TURN_LENT);
			return holder;
		}
		/* The dead task may have given the turn away, and died before it woke the new
		 * holder. */
		if (holder)
			turn_ring(holder->seat.slot);
		if (tasks.setup.role->claim_turn(seated))
			return seated;
	}
}

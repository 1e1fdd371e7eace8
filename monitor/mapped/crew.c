/* Which process is in which crew, and each crew's order. */
#include <fcntl.h>
#include <linux/futex.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "base/slab.h"
#include "monitor/mapped/member.h"

_Static_assert(sizeof(struct order) <= ORDER_SIZE, "its mapping holds it");

static struct slab_type crew_slabs = SLAB_TYPE(struct crew);
static LIST_HEAD(, crew) crews;

struct member *member_of(const struct process *process)
{
	return process->space ? process->space->member : NULL;
}

struct crew *crew_of(const struct process *process)
{
	return member_of(process) ? member_of(process)->crew : NULL;
}

struct crew *crew_next(const struct crew *crew)
{
	return crew ? LIST_NEXT(crew, link) : LIST_FIRST(&crews);
}

bool crew_is_guarded(const struct process *process)
{
	return member_of(process) && member_of(process)->is_guarded;
}

struct density *crew_density(const struct process *process)
{
	return &member_of(process)->density;
}

void crew_offer_turns(struct process *process)
{
	member_of(process)->offers_turns = true;
}

struct group *crew_turns_elsewhere(const struct task *task)
{
	FOR_EACH_PROCESS (process)
		if (crew_of(process) == crew_of(task->process) && process->group &&
		    process->group != task->process->group && member_of(process)->offers_turns)
			return process->group;
	return NULL;
}

void crew_wake(u32 *word)
{
	if (word)
		syscall(SYS_futex, word, FUTEX_WAKE, INT32_MAX);
}

/* It has moved since its last tick, or runs with records before it, and so is timed itself. */
static bool is_catching_up(const struct group *group)
{
	return load_acquire(&group->control->cursors.head) != group_position(group) &&
	       (!group->progress.processor_time || group_busy_task(group));
}

bool crew_holds_up(const struct group *group)
{
	const struct task *holder = group_holder(group);
	const struct crew *crew = holder ? crew_of(holder->process) : NULL;

	for (const struct process *other = NULL; crew && (other = process_next(other));)
		if (crew_of(other) == crew && other->group && other->group != group &&
		    is_catching_up(other->group))
			return true;
	return false;
}

static void leave_crew(struct member *member)
{
	struct crew *crew = member->crew;

	member->crew = NULL;
	if (!crew || count_down(&crew->members))
		return;
	LIST_REMOVE(crew, link);
	free(crew->known_sites);
	munmap(crew->order, ORDER_SIZE);
	slab_free(&crew_slabs, crew);
}

static bool map_order(struct task *task, int order)
{
	s64 fd = task_give_fd(task, order);

	if (fd < 0)
		return false;
	s64 result = TASK_CALL(task, SYS_mmap, task->seat.window + WINDOW_ORDER, ORDER_SIZE,
			       PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, (u64)fd);

	TASK_CALL(task, SYS_close, (u64)fd);
	return !is_error(result);
}

bool member_start_crew(struct task *task)
{
	struct space *space = space_of(task->process);
	AUTO_CLOSE int fd = memfd_create("dmvx-order", MFD_CLOEXEC | MFD_ALLOW_SEALING);

	if (fd < 0 || ftruncate(fd, ORDER_SIZE) ||
	    fcntl(fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    !map_order(task, fd))
		return false;
	void *order = mmap(NULL, ORDER_SIZE, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (order == MAP_FAILED)
		return false;
	struct member *member = space->member = space->member ?: must(calloc(1, sizeof(*member)));

	leave_crew(member);
	member->crew = slab_new(&crew_slabs);
	member->crew->order = order;
	LIST_INSERT_HEAD(&crews, member->crew, link);
	member->offers_turns = false;
	count_up(&member->crew->members);
	return true;
}

void member_inherit(struct space *child, const struct space *parent)
{
	if (!parent->member)
		return;
	size_t size = sizeof(struct member) + parent->member->detour_count * sizeof(struct detour);

	child->member = memcpy(must(malloc(size)), parent->member, size);
	child->member->density = (struct density){ 0 };
	count_up(&child->member->crew->members);
}

void member_leave(struct space *space)
{
	if (space->member)
		leave_crew(space->member);
	free(space->member);
}

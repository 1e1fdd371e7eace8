/* Where each process has files mapped. */
#include "base/slab.h"
#include "monitor/mapped/member.h"

static struct slab_type space_slabs = SLAB_TYPE(struct space);
static struct slab_type view_slabs = SLAB_TYPE(struct view);

struct space *space_of(struct process *process)
{
	if (!process->space) {
		process->space = slab_new(&space_slabs);
		TAILQ_INIT(&process->space->views);
		count_up(&process->space->users);
	}
	return process->space;
}

struct view *view_next(const struct process *process, const struct view *view)
{
	if (!process->space)
		return NULL;
	return view ? TAILQ_NEXT(view, link) : TAILQ_FIRST(&process->space->views);
}

struct view *view_at(const struct process *process, u64 address)
{
	FOR_EACH_VIEW(view, process)
	if (range_holds(view->range, address))
		return view;
	return NULL;
}

/* The file that a view keeps the leader's monitor holding, or NULL. A follower holds none. */
static struct mapped_file *held_by(const struct view *view)
{
	struct mapped_file *file = view->watched ? mapped_file_numbered(view->file) : NULL;

	return file && count_read(&file->users) ? file : NULL;
}

/* NULL puts it last. */
static struct view *insert_before(struct space *space, struct view *next, const struct view *model)
{
	struct view *view = slab_new(&view_slabs);
	struct mapped_file *file = held_by(model);

	*view = *model;
	if (file)
		count_up(&file->users);
	if (next)
		TAILQ_INSERT_BEFORE(next, view, link);
	else
		TAILQ_INSERT_TAIL(&space->views, view, link);
	return view;
}

static void destroy(struct space *space, struct view *view)
{
	struct mapped_file *file = held_by(view);

	if (file)
		mapped_file_release(file);
	TAILQ_REMOVE(&space->views, view, link);
	slab_free(&view_slabs, view);
}

static void split_at(struct process *process, u64 address)
{
	struct view *view = view_at(process, address);

	if (!view || view->range.start == address)
		return;
	insert_before(process->space, view, view)->range.end = address;
	view->offset += address - view->range.start;
	view->range.start = address;
}

void views_split(struct process *process, struct range addresses)
{
	split_at(process, addresses.start);
	split_at(process, addresses.end);
}

void views_remove(struct process *process, struct range addresses)
{
	views_split(process, addresses);
	for (struct view *view = view_next(process, NULL), *next; view; view = next) {
		next = view_next(process, view);
		if (range_holds(addresses, view->range.start))
			destroy(process->space, view);
	}
}

void views_add(struct process *process, const struct view *view)
{
	struct space *space = space_of(process);
	struct view *next;

	views_remove(process, view->range);
	TAILQ_FOREACH (next, &space->views, link)
		if (next->range.start > view->range.start)
			break;
	insert_before(space, next, view);
	space->inexact |= view->watched && views_are_lent(process);
}

void views_inherit(struct process *child, struct process *parent)
{
	const struct space *space = space_of(parent);

	child->traps = parent->traps;
	if (child->borrowed) {
		child->space = parent->space;
		count_up(&child->space->users);
		return;
	}
	space_of(child)->arena = space->arena;
	child->space->anonymous_used = space->anonymous_used;
	child->space->inexact = space->inexact;
	member_inherit(child->space, space);
	FOR_EACH_VIEW(view, parent)
	if (!view->stays_at_fork)
		insert_before(child->space, NULL, view);
}

void views_leave(struct process *process)
{
	if (process->space && !count_down(&process->space->users)) {
		views_remove(process, EVERYTHING);
		member_leave(process->space);
		slab_free(&space_slabs, process->space);
	}
	process->space = NULL;
}

bool views_are_lent(const struct process *process)
{
	return process->space && count_read(&process->space->users) > 1;
}

struct group *views_elsewhere(const struct task *task, u32 file, bool only_watched)
{
	FOR_EACH_PROCESS (process) {
		if (!process->group || process->group == task->process->group)
			continue;
		FOR_EACH_VIEW(view, process)
		if (view->file == file && (only_watched ? view->watched : view->shared))
			return process->group;
	}
	return NULL;
}

/* The main thread may have exited, and then its folder in /proc shows no memory. */
const struct task *process_live_task(const struct process *process)
{
	const struct task *task;

	LIST_FOREACH (task, &process->tasks, link)
		if (!task->tracee.dead && !task->tracee.exiting)
			break;
	return task;
}

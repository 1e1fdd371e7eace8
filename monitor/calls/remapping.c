/*
 * The calls that change a mapping. They are private unless a mapped file is concerned: one that has
 * been stored to, one that becomes writable, or one of which more comes into view.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"
#include "monitor/tasks/maps.h"

enum {
	REMAP_ARG_NEW_LENGTH = 2,
	REMAP_ARG_FLAGS,
	REMAP_ARG_NEW_ADDRESS,
};

struct range pages_at(u64 address, u64 length)
{
	address &= ADDRESS_BITS;
	if (address % page_size() || length > ADDRESS_BITS - address)
		return (struct range){ 0 };
	return (struct range){ address, address + ROUND_UP(length, page_size()) };
}

static struct range named_pages(const struct call *call)
{
	return pages_at(argument(call, MAP_ARG_ADDRESS), argument(call, MAP_ARG_LENGTH));
}

void call_unmaps(const struct call *call, struct range ranges[2])
{
	ranges[0] = ranges[1] = (struct range){ 0 };
	switch (call->decoded.row) {
	case ROW_mmap:
		if (argument(call, MAP_ARG_FLAGS) & MAP_FIXED)
			ranges[0] = named_pages(call);
		break;
	case ROW_mremap:
		if (argument(call, REMAP_ARG_FLAGS) & MREMAP_FIXED)
			ranges[1] = pages_at(argument(call, REMAP_ARG_NEW_ADDRESS),
					     argument(call, REMAP_ARG_NEW_LENGTH));
		__attribute__((fallthrough));
	case ROW_munmap:
	case ROW_madvise_MADV_DONTNEED:
	case ROW_madvise_MADV_DONTNEED_LOCKED:
	case ROW_madvise_MADV_PAGEOUT:
	case ROW_madvise_MADV_COLLAPSE:
		ranges[0] = named_pages(call);
		break;
	default:
		break;
	}
}

bool has_writable_view(const struct process *process, struct range addresses)
{
	FOR_EACH_VIEW(view, process)
	if (view->writable && range_size(range_common(view->range, addresses)))
		return true;
	return false;
}

static bool has_view(const struct process *process, struct range addresses)
{
	FOR_EACH_VIEW(view, process)
	if (range_size(range_common(view->range, addresses)))
		return true;
	return false;
}

static bool unmaps_stores(const struct task *task)
{
	struct range ranges[2];

	call_unmaps(&task->call, ranges);
	return has_writable_view(task->process, ranges[0]) ||
	       has_writable_view(task->process, ranges[1]);
}

/* A private call that the monitor makes itself, since it must know whether that succeeds. */
static bool run_privately(struct task *task, void (*after)(struct task *, const Dmvx__Annex *))
{
	struct call *call = &task->call;

	call->result = task_call(task, call->number, call->registers);
	if (!is_error(call->result))
		after(task, NULL);
	tracee_return(&task->tracee, call->result);
	return true;
}

static void unmapped(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	views_remove(task->process, named_pages(&task->call));
}

/* It serves a fixed mmap of private memory too. */
static bool unmaps_privately(struct task *task)
{
	struct range ranges[2];

	call_unmaps(&task->call, ranges);
	if (!has_view(task->process, ranges[0]))
		return true;
	return !unmaps_stores(task) && run_privately(task, unmapped);
}

static void advised(struct task *task, const Dmvx__Annex *annex)
{
	struct range addresses = named_pages(&task->call);

	(void)annex;
	views_split(task->process, addresses);
	FOR_EACH_VIEW(view, task->process)
	if (range_holds(addresses, view->range.start))
		view->stays_at_fork = task->call.decoded.row == ROW_madvise_MADV_DONTFORK;
}

static bool advises_privately(struct task *task)
{
	u16 row = task->call.decoded.row;

	if (row != ROW_madvise_MADV_DONTFORK && row != ROW_madvise_MADV_DOFORK)
		return !unmaps_stores(task);
	return run_privately(task, advised);
}

static bool becomes_writable(const struct call *call, const struct view *view)
{
	return argument(call, MAP_ARG_PROTECTION) & PROT_WRITE && view->watched &&
	       !view->writable && range_size(range_common(view->range, named_pages(call)));
}

static bool makes_any_writable(const struct task *task)
{
	FOR_EACH_VIEW(view, task->process)
	if (becomes_writable(&task->call, view))
		return true;
	return false;
}

static bool protects_privately(struct task *task)
{
	return !(argument(&task->call, MAP_ARG_PROTECTION) & PROT_EXEC) &&
	       !makes_any_writable(task);
}

/* A view counts as writable from then on, since it may hold stores whatever it is now. */
static void make_writable(struct task *task, void (*note)(const struct view *view))
{
	views_split(task->process, named_pages(&task->call));
	FOR_EACH_VIEW(view, task->process)
	{
		if (becomes_writable(&task->call, view)) {
			view->writable = true;
			note(view);
		}
	}
}

/* At a gap the kernel would fail and yet leave what lies before it changed. msync finds gaps. */
static void lead_protection(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct range addresses = named_pages(call);

	(void)annex;
	if (makes_any_writable(task))
		call->result = TASK_CALL(task, SYS_msync, addresses.start, range_size(addresses),
					 MS_ASYNC);
	if (call->result != -ENOMEM)
		lead_execute(call);
}

static void led_protection(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	make_writable(task, view_expose);
}

static void followed_protection(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	make_writable(task, view_keep_copy);
}

static bool is_still_of_file(const struct task *task, u64 address)
{
	AUTO_FCLOSE FILE *maps = tracee_open_proc(&task->tracee, "maps");
	struct mapping mapping;

	while (mapping_next(maps, &mapping))
		if (range_holds(mapping.range, address))
			return mapping.name[0] == '/';
	return false;
}

static struct view *remapped_view(const struct task *task)
{
	return view_at(task->process, argument(&task->call, MAP_ARG_ADDRESS) & ADDRESS_BITS);
}

/* The view that an mremap to that address makes. */
static struct view moved_view(const struct task *task, u64 address)
{
	const struct call *call = &task->call;
	const struct view *old = remapped_view(task);
	struct view view = old ? *old : (struct view){ 0 };

	view.offset += (argument(call, MAP_ARG_ADDRESS) & ADDRESS_BITS) - view.range.start;
	view.range = pages_at(address, argument(call, REMAP_ARG_NEW_LENGTH));
	return view;
}

static void remove_old_view(struct task *task, const struct view *view)
{
	struct range old = named_pages(&task->call);

	if (argument(&task->call, REMAP_ARG_FLAGS) & MREMAP_DONTUNMAP)
		return;
	if (view->range.start == old.start)
		old.start = smaller(view->range.end, old.end);
	views_remove(task->process, old);
}

static void remapped_privately(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = moved_view(task, (u64)task->call.result);

	(void)annex;
	view_note(task, &view);
	remove_old_view(task, &view);
}

static bool remaps_privately(struct task *task)
{
	const struct view *view = remapped_view(task);
	struct range ranges[2];

	call_unmaps(&task->call, ranges);
	if (view && !view->watched && !is_still_of_file(task, ranges[0].start))
		views_remove(task->process, pages_at(ranges[0].start, page_size()));
	if (remapped_view(task) || unmaps_stores(task))
		return false;
	return !has_view(task->process, ranges[1]) || run_privately(task, remapped_privately);
}

/* Left to itself, the kernel would move a watched view out of the arena. */
static s64 remap(struct task *task)
{
	struct call *call = &task->call;
	const struct view *view = remapped_view(task);
	u64 length = argument(call, REMAP_ARG_NEW_LENGTH);

	if (!view || !view->watched || argument(call, REMAP_ARG_FLAGS) != MREMAP_MAYMOVE ||
	    length <= argument(call, MAP_ARG_LENGTH))
		return task_call(task, SYS_mremap, call->registers);
	s64 room = TASK_CALL(task, SYS_mmap, traps_place(task, length), length, PROT_NONE,
			     MAP_PRIVATE | MAP_ANONYMOUS, ~0UL);

	if (is_error(room))
		return room;
	s64 result = TASK_CALL(task, SYS_mremap, argument(call, MAP_ARG_ADDRESS),
			       argument(call, MAP_ARG_LENGTH), length,
			       MREMAP_MAYMOVE | MREMAP_FIXED, (u64)room);

	if (is_error(result))
		TASK_CALL(task, SYS_munmap, (u64)room, length);
	return result;
}

static void lead_remap(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 old_size = range_size(named_pages(call));

	call->result = task->in_hand.mapped.address = remap(task);
	if (is_error(call->result))
		return;
	struct view view = moved_view(task, (u64)call->result);

	call->result = 0; /* Records hold no address. */
	if (view.file && range_size(view.range) > old_size)
		annex->file_bytes = view_read_bytes(task, &view, old_size);
}

static void follow_remap(struct task *task, const Dmvx__Annex *annex)
{
	s64 address = task->in_hand.mapped.address = remap(task);

	if (is_error(address) && !task->tracee.dead)
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the call succeeded in the leader and failed in the follower");
	struct view view = moved_view(task, (u64)address);

	if (annex->file_bytes && annex->file_bytes->number == view.file)
		view_write_bytes(task, annex->file_bytes, view_in_file(&view, EVERYTHING));
}

static void led_remap(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = moved_view(task, (u64)task->in_hand.mapped.address);

	(void)annex;
	view_led(task, &view, ~0UL);
	remove_old_view(task, &view);
}

static void followed_remap(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = moved_view(task, (u64)task->in_hand.mapped.address);

	(void)annex;
	view_followed(task, &view);
	remove_old_view(task, &view);
}

const struct hooks unmap_hooks = { .private = unmaps_privately,
				   .follow = hook_execute_too,
				   .after = unmapped };
static const struct hooks advice_hooks = { .private = advises_privately,
					   .follow = hook_execute_too };
const struct hooks mprotect_hooks = {
	.private = protects_privately,
	.lead = lead_protection,
	.follow = hook_execute_too,
	.after_lead = led_protection,
	.after_follow = followed_protection,
};
const struct hooks remap_hooks = {
	.private = remaps_privately,
	.lead = lead_remap,
	.follow = follow_remap,
	.after_lead = led_remap,
	.after_follow = followed_remap,
};

const struct hooks *memory_hooks_of(const struct call *call)
{
	switch (call->decoded.row) {
	case ROW_munmap:
		return &unmap_hooks;
	case ROW_shmat:
		return &attach_hooks;
	case ROW_shmdt:
		return &detach_hooks;
	case ROW_shmctl_IPC_RMID:
		return &remove_segment_hooks;
	default:
		return call->row->flags & ROW_COMMAND && call->row->flags & ROW_RANGE &&
				       call->row->executor == BY_EACH
			       ? &advice_hooks
			       : NULL;
	}
}

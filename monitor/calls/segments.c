/*
 * System V shared memory. The leader has the real segment. To a follower it is a mapped file like
 * any other, whose copy lasts until the segment is removed and no longer attached.
 */
#include <errno.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <sys/syscall.h>

#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"

enum {
	ID,
	ADDRESS,
	FLAGS
};

/* Watched even if it is read-only, so that a follower knows exactly what shmdt must unmap. */
static struct view segment_view(const struct task *task)
{
	const struct mapped *mapped = &task->in_hand.mapped;

	return (struct view){
		.range = pages_at((u64)mapped->address, mapped->size),
		.file = mapped->file,
		.shared = true,
		.watched = true,
		.writable = !(argument(&task->call, FLAGS) & SHM_RDONLY),
		.is_segment = true,
	};
}

static u64 chosen_address(const struct call *call)
{
	u64 address = argument(call, ADDRESS);

	return argument(call, FLAGS) & SHM_RND ? address - address % page_size() : address;
}

static s64 attach(struct task *task, u64 size)
{
	struct call *call = &task->call;
	s64 address = -EINVAL;

	if (size > MAPPED_SIZE_MAX || argument(call, FLAGS) & (SHM_EXEC | SHM_REMAP)) {
		notice("shmat fails with EINVAL: dmvx attaches up to 1 GiB, and supports neither "
		       "SHM_EXEC nor SHM_REMAP");
		return -EINVAL;
	}
	if (argument(call, ADDRESS) && window_overlaps(chosen_address(call), size))
		return -EINVAL;
	/* Unlike mmap, it takes no hint, but fails if the place is taken. */
	if (!argument(call, ADDRESS))
		address = TASK_CALL(task, SYS_shmat, argument(call, ID), traps_place(task, size),
				    argument(call, FLAGS));
	return address == -EINVAL ? task_call(task, SYS_shmat, call->registers) : address;
}

static void lead_attach(struct task *task, Dmvx__Annex *annex)
{
	struct mapped *mapped = &task->in_hand.mapped;
	struct call *call = &task->call;
	u64 at = task->seat.window + WINDOW_PARCEL;
	struct shmid_ds status = { 0 };

	call->result = TASK_CALL(task, SYS_shmctl, argument(call, ID), IPC_STAT, at);
	if (!call->result && task_read(task, &status, at, sizeof(status)))
		call->result = mapped->address = attach(task, status.shm_segsz);
	if (is_error(call->result))
		return;
	call->result = 0; /* Records hold no address. */
	mapped->size = ROUND_UP(status.shm_segsz, larger(call->seat->plan->granule, page_size()));
	mapped->file = mapped_segment((int)argument(call, ID))->number;

	struct view view = segment_view(task);

	/* One that has never been attached holds only zeros, and reading it would fill memory. */
	annex->file_bytes = view_read_bytes(task, &view, status.shm_atime ? 0 : mapped->size);
	if (annex->file_bytes)
		MESSAGE_SET(annex->file_bytes, size, mapped->size);
	annex->dropped = mapped_files_dropped(task, &annex->n_dropped);
}

static void follow_attach(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__FileBytes *bytes = annex->file_bytes;
	struct mapped *mapped = &task->in_hand.mapped;
	const struct call *call = &task->call;

	copies_drop(annex);
	if (!bytes || bytes->size > MAPPED_SIZE_MAX || !bytes->number ||
	    !copy_make(bytes->number)) {
		task_fail(task, "cannot keep a copy of a shared memory segment");
		return;
	}
	if (argument(call, ADDRESS) && window_overlaps(chosen_address(call), bytes->size)) {
		task_diverge(task, DMVX__DIVERGENCE__KIND__TAMPER,
			     "the program tried to change the monitor's own mappings");
		return;
	}
	mapped->file = bytes->number;
	mapped->size = bytes->size;
	mapped->may_write = !(argument(call, FLAGS) & SHM_RDONLY);
	view_write_bytes(task, bytes, (struct range){ 0, bytes->size });
	map_copy(task, (u64[CALL_ARGS]){
			       chosen_address(call) ?: traps_place(task, bytes->size), bytes->size,
			       PROT_READ | (mapped->may_write ? PROT_WRITE : 0),
			       MAP_SHARED | (argument(call, ADDRESS) ? MAP_FIXED_NOREPLACE : 0) });
}

static void led_attach(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = segment_view(task);

	(void)annex;
	view_led(task, &view, ~0UL);
}

static void followed_attach(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = segment_view(task);

	(void)annex;
	view_followed(task, &view);
}

/* An attachment may have been split into several views. The kernel finds them in the same way. */
static const struct view *attached_view(const struct task *task)
{
	FOR_EACH_VIEW(view, task->process)
	if (view->is_segment && view->range.start - view->offset == argument(&task->call, 0))
		return view;
	return NULL;
}

static void follow_detach(struct task *task, const Dmvx__Annex *annex)
{
	const struct view *view;

	(void)annex;
	while ((view = attached_view(task))) {
		TASK_CALL(task, SYS_munmap, view->range.start, range_size(view->range));
		views_remove(task->process, view->range);
	}
}

static void led_detach(struct task *task, const Dmvx__Annex *annex)
{
	const struct view *view;

	(void)annex;
	while ((view = attached_view(task)))
		views_remove(task->process, view->range);
}

static void led_removal(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	mapped_file_drop(mapped_segment((int)argument(&task->call, ID)));
}

const struct hooks attach_hooks = {
	.lead = lead_attach,
	.follow = follow_attach,
	.after_lead = led_attach,
	.after_follow = followed_attach,
};
const struct hooks detach_hooks = { .follow = follow_detach, .after_lead = led_detach };
const struct hooks remove_segment_hooks = { .after_lead = led_removal };

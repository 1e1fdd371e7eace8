/* What mmap, mremap and shmat have in common: noting the new view, and filling the copy for it. */
#include <errno.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"

void view_note(struct task *task, const struct view *view)
{
	if (view->file)
		views_add(task->process, view);
	else
		views_remove(task->process, view->range);
	if (view->watched)
		traps_cover(task, view->range);
	task->process->attributes.maps_shared |= view->shared;
	task->call.result = (s64)view->range.start;
}

void view_expose(const struct view *view)
{
	if (view->writable)
		mapped_file_expose(mapped_file_numbered(view->file),
				   view_in_file(view, EVERYTHING));
}

void view_keep_copy(const struct view *view)
{
	struct copy *copy = view->writable ? copy_find(view->file) : NULL;

	if (copy)
		copy->kept = true;
}

void view_led(struct task *task, const struct view *view, u64 fd)
{
	struct mapped_file *file = view->watched ? mapped_file_numbered(view->file) : NULL;
	AUTO_CLOSE int copy = file ? task_take_fd(task, fd) : -1;

	if (file)
		mapped_file_hold(file, copy);
	view_expose(view);
	view_note(task, view);
	if (file)
		mapped_file_release(file);
}

void view_followed(struct task *task, const struct view *view)
{
	view_keep_copy(view);
	view_note(task, view);
}

/* Where the file ends, as far as that range of it can tell. */
static u64 readable_end(struct file_reader source, struct range range)
{
	u8 byte;

	while (range_size(range)) {
		u64 middle = range.start + range_size(range) / 2;

		if (pread(source.fd, &byte, 1, (off_t)(middle + source.shift)) == 1)
			range.start = middle + 1;
		else
			range.end = middle;
	}
	return range.end;
}

/* The program may have closed the file. Unless the monitor holds it, the mapping is the only way.
 */
Dmvx__FileBytes *view_read_bytes(struct task *task, const struct view *view, u64 from)
{
	const struct mapped_file *file = mapped_file_numbered(view->file);
	AUTO_FCLOSE FILE *memory = file->fd < 0 ? tracee_open_proc(&task->tracee, "mem") : NULL;
	struct file_reader source = { .fd = file->fd };
	struct range range =
		view_in_file(view, (struct range){ view->range.start + from, INT64_MAX });
	Dmvx__FileBytes *bytes = task_new_message(task, &dmvx__file_bytes__descriptor);

	if (memory)
		source = (struct file_reader){ fileno(memory), view->range.start - view->offset };
	range.end = readable_end(source, range);
	range.end = smaller(range.end, range.start + MAPPED_SIZE_MAX);
	outside_catch_up();
	bytes->number = view->file;
	bytes->parts = parts_choose(task, file, file->fd, range);
	outside_catch_up_after(mapped_file_numbered(view->file));
	bytes->data.data = parts_read(task, bytes->parts, source);
	bytes->data.len = parts_size(bytes->parts, range);
	if (range_size(range))
		MESSAGE_SET(bytes, size, range.end);
	return bytes->data.data ? bytes : NULL;
}

void view_write_bytes(struct task *task, const Dmvx__FileBytes *bytes, struct range within)
{
	const struct copy *copy = copy_find(bytes->number);
	struct stat status;

	if (!copy || fstat(copy->fd, &status))
		return;
	if (!bytes->parts || parts_size(bytes->parts, within) != bytes->data.len)
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the leader's bytes do not fit the follower's mapping");
	else if ((bytes->size > (u64)status.st_size && ftruncate(copy->fd, (off_t)bytes->size)) ||
		 !parts_clear_holes(bytes->parts, copy->fd) ||
		 !parts_write(bytes->parts, copy->fd, bytes->data.data))
		task_fail(task, "cannot fill its copy of a mapped file: %s", strerror(errno));
}

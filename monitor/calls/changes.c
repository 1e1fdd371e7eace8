/* The program's writes show through its mappings, so they must reach the followers' copies too. */
#include <errno.h>
#include <fcntl.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"

u64 written_offset(const struct call *call, int fd, u64 file_size)
{
	u16 row = call->decoded.row;
	bool positioned = row == ROW_pwrite64 || row == ROW_pwritev || row == ROW_pwritev2;

	if (fcntl(fd, F_GETFL) & O_APPEND ||
	    (row == ROW_pwritev2 && argument(call, 5) & RWF_APPEND))
		return file_size - (u64)call->result;
	if (positioned && (s64)argument(call, 3) >= 0)
		return argument(call, 3);
	return (u64)(lseek(fd, 0, SEEK_CUR) - call->result);
}

/* The others punch holes or move bytes, and count as changes from outside. */
static bool is_repeated(const struct call *call)
{
	if (call->decoded.row == ROW_fallocate)
		return !((u32)argument(call, 1) & ~(u32)FALLOC_FL_KEEP_SIZE);
	return !(call->row->flags & ROW_COMMAND);
}

static Dmvx__FileBytes *read_change(struct task *task, int fd, u64 file_size)
{
	const struct call *call = &task->call;
	AUTO_CLOSE int readable = open_anew(fd);
	Dmvx__FileBytes *bytes = task_new_message(task, &dmvx__file_bytes__descriptor);
	u64 offset = written_offset(call, fd, file_size);

	MESSAGE_SET(bytes, size, file_size);
	bytes->parts =
		parts_choose(task, NULL, -1, (struct range){ offset, offset + (u64)call->result });
	bytes->data.data = parts_read(task, bytes->parts, (struct file_reader){ .fd = readable });
	if (bytes->data.data)
		bytes->data.len = (size_t)call->result;
	else
		bytes->parts->n_data = 0;
	return bytes;
}

static void lead_change(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct stat status;

	if (call->file.flags & FILE_MAPPED)
		outside_catch_up();
	lead_execute(call);
	written_lead(task, annex);
	if (!(call->file.flags & FILE_MAPPED) || call->result < 0)
		return;
	AUTO_CLOSE int fd = task_take_fd(task, argument(call, 0));
	struct mapped_file *file = fstat(fd, &status) ? NULL : mapped_file_of(&status, false);

	if (!file)
		return;
	annex->file_bytes = read_change(task, fd, (u64)status.st_size);
	annex->file_bytes->number = file->number;
	outside_catch_up_after(is_repeated(call) && annex->file_bytes->data.data ? file : NULL);
	if (views_elsewhere(task, file->number, true))
		file->doubt = DOUBT_UNORDERED;
}

static void follow_change(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__FileBytes *bytes = annex->file_bytes;
	const struct copy *copy = bytes ? copy_find(bytes->number) : NULL;

	written_follow(task, annex);
	if (copy && ftruncate(copy->fd, (off_t)bytes->size))
		task_fail(task, "cannot keep its copy of a mapped file in step: %s",
			  strerror(errno));
	else if (copy)
		view_write_bytes(task, bytes, EVERYTHING);
}

/* An open that truncates is not repeated, and so must count as a change from outside. */
void changes_note_own(struct task *task)
{
	const struct call *call = &task->call;
	const struct view *view;

	if (call->result < 0 || !outside_is_watched())
		return;
	if (call->row->hook == HOOK_OPEN && !(argument(call, 2) & O_TRUNC))
		outside_catch_up_after(mapped_file_at(task, (u64)call->result));
	if (call->decoded.row == ROW_madvise_MADV_REMOVE &&
	    (view = view_at(task->process, argument(call, MAP_ARG_ADDRESS))))
		outside_catch_up_after(mapped_file_numbered(view->file));
}

const struct hooks changes_hooks = { .lead = lead_change, .follow = follow_change };

/* What the monitor finds out about the leader's descriptors, and the calls that close several. */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "monitor/calls/channels.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/outward.h"
#include "monitor/calls/proc.h"
#include "monitor/calls/unchecked.h"
#include "monitor/image/stand-in.h"
#include "monitor/mapped/mapped.h"

#define LISTED_MAX 4096

static bool does_not_block(const struct task *task, u64 fd)
{
	AUTO_CLOSE int copy = task_take_fd(task, fd);

	return copy >= 0 && fcntl(copy, F_GETFL) & O_NONBLOCK;
}

/* Whether reading it would give out the leader's addresses. No such file has a size or a disk. */
static u32 revealing_flags(struct task *task, u64 fd, const struct stat *status)
{
	const char *target;
	pid_t subject;

	if (status->st_size || major(status->st_dev) || S_ISFIFO(status->st_mode) ||
	    S_ISCHR(status->st_mode) || !(target = task_link(task, "fd/%d", (int)fd)))
		return 0;
	if (!strcmp(target, "anon_inode:[signalfd]"))
		return FILE_SIGNALS;
	return proc_file_behind(task, fd, &subject) ? FILE_ADDRESSES : 0;
}

static u32 socket_flags(const struct task *task, u64 fd, u32 before)
{
	if (before & FILE_KNOWN)
		return FILE_KNOWN | FILE_SOCKET | (before & FILE_QUICK);
	return FILE_KNOWN | FILE_SOCKET | (does_not_block(task, fd) ? FILE_QUICK : 0);
}

static u32 flags_of(struct task *task, u64 fd, const char *link, const struct stat *status,
		    u32 before)
{
	if (S_ISSOCK(status->st_mode))
		return unchecked_flags(task, fd, status, socket_flags(task, fd, before));
	u32 flags = revealing_flags(task, fd, status);

	if (flags)
		return flags;
	flags = FILE_KNOWN | mapped_file_flags(status);

	if (S_ISREG(status->st_mode))
		flags |= FILE_QUICK;
	if (written_may_be_code(link, status))
		flags = (flags & ~(u32)FILE_KNOWN) | FILE_MAYBE_CODE;
	return unchecked_flags(task, fd, status, flags);
}

static bool appends(const struct task *task, u64 fd)
{
	AUTO_CLOSE int copy = task_take_fd(task, fd);

	return fcntl(copy, F_GETFL) & O_APPEND;
}

/* From the kernel, never from the file map, which the variant can write. */
static void look_at(struct task *task, u64 fd, struct file *file)
{
	u32 before = file->flags;
	u16 duct_before = file->duct;
	char link[64];
	struct stat status;

	file->flags &= FILE_LOCAL | FILE_MIRROR | FILE_PRIVATE;
	file->duct = 0;
	snprintf(link, sizeof(link), "/proc/%d/fd/%d", task->tracee.tid, (int)fd);
	if (stat(link, &status)) {
		file->flags |= errno == ENOENT ? 0 : FILE_SOCKET;
		return;
	}
	file->flags |= flags_of(task, fd, link, &status, before);
	if (file->flags & FILE_UNCHECKED || !(file->duct = channels_find(task, fd, &status)))
		return;
	if (S_ISFIFO(status.st_mode) && !duct_before)
		channels_note_reopened(task, fd, file->duct);
	/* ipmon cannot tell where the file ends. */
	if (S_ISREG(status.st_mode) && appends(task, fd))
		file->flags &= ~(u32)FILE_KNOWN;
}

static struct file classified(struct task *task, u64 fd, struct file before)
{
	struct file file = before;

	look_at(task, fd, &file);
	if (file.flags != before.flags || file.duct != before.duct)
		file_set(&task->call, fd, &file);
	return file;
}

u16 descriptor_duct(struct task *task, u64 fd)
{
	return classified(task, fd, file_get(&task->call, fd)).duct;
}

void descriptor_classify(struct task *task)
{
	task->call.file = classified(task, argument(&task->call, 0), task->call.file);
	outward_classify(task);
}

u32 descriptor_flags(struct task *task, u64 fd)
{
	struct call *call = &task->call;

	if (call_needs_file(call) && fd == argument(call, 0))
		return call->file.flags;
	return classified(task, fd, file_get(call, fd)).flags;
}

/* After an exec, for prediction to start from. */
void descriptors_list(struct task *task, Dmvx__NewImage *image)
{
	AUTO_FREE char *path = text_format("/proc/%d/fd", task->tracee.tid);
	DIR *folder = opendir(path);
	struct dirent *entry;

	if (!folder)
		return;
	image->descriptors = task_keep(task, malloc(LISTED_MAX * sizeof(u32)));
	while ((entry = readdir(folder))) {
		if (entry->d_name[0] == '.')
			continue;
		/* They come in order, and the highest is always listed. */
		image->n_descriptors = smaller(image->n_descriptors + 1, LISTED_MAX);
		image->descriptors[image->n_descriptors - 1] =
			(u32)strtoul(entry->d_name, NULL, 10);
	}
	closedir(folder);
}

static void lead_open(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	const char *target;
	pid_t subject;

	lead_execute(call);
	if (call->result < 0)
		return;
	const struct proc_file *file = proc_file_behind(task, (u64)call->result, &subject);

	if (file && proc_file_is_refused(file)) {
		notice("opening /proc/PID/%s fails with EACCES: dmvx does not allow it",
		       file->name);
		TASK_CALL(task, SYS_close, (u64)call->result);
		call->result = -EACCES;
		call->flags = 0;
		return;
	}
	if (task->seat.plan->has_mirror && (target = task_link(task, "fd/%d", (int)call->result)))
		mirror_propose(task, target, annex);
}

static void led_open(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 fd = (u64)call->result;

	if (annex->mirrored)
		mirror_opened(task, annex->mirrored, NULL);
	classified(task, fd, file_get(call, fd));
}

static void followed_open(struct task *task, const Dmvx__Annex *annex)
{
	stand_in_note_opened(task, argument(&task->call, 1));
	if (annex->mirrored)
		mirror_opened(task, annex->mirrored, mirror_give_copy);
}

static void replaced(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;

	(void)annex;
	if ((u32)argument(call, 0) != (u32)argument(call, 1))
		file_forget(call, argument(call, 1));
	predict_note(call, argument(call, 1), true);
}

static void closed_range(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	u64 end = smaller((u32)argument(call, 1) + 1UL, files_used(call));

	(void)annex;
	for (u64 fd = (u32)argument(call, 0);
	     fd < end && !(argument(call, 2) & CLOSE_RANGE_CLOEXEC);)
		file_forget(call, fd++);
}

const struct hooks open_hooks = { .lead = lead_open,
				  .after_lead = led_open,
				  .after_follow = followed_open };
const struct hooks dup_to_hooks = { .after = replaced };
const struct hooks close_range_hooks = { .after = closed_range };

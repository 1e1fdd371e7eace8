/*
 * Which stores through shared mappings must be compared before a call. A store to a file that
 * others can see is compared when its mapping is synced or goes. Memory that only the run uses may
 * hold pointers, so of that only the bytes that are about to leave are compared.
 */
#include <fcntl.h>
#include <limits.h>

#include "base/cleanup.h"
#include "engine/arguments.h"
#include "engine/exposure.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"

static void check_stretch(struct task *task, struct stretch stretch, stretch_checker *check)
{
	struct mapped_file *file = stretch.file;
	struct stat status;

	if (file->fd < 0 || fstat(file->fd, &status))
		return;
	stretch.path = own_descriptor_path(task, file->fd);

	enum own_files own =
		calls.policy->own_files != OWN_CHECKED && file_is_tasks_own(task, &status)
			? calls.policy->own_files
			: OWN_CHECKED;
	bool unchecked = own == OWN_UNCHECKED || trees_hold(&calls.policy->unchecked, stretch.path);
	bool named = status.st_nlink && own != OWN_MIRROR &&
		     !trees_hold(&calls.policy->mirror, stretch.path);
	struct range rest = range_common(stretch.range, (struct range){ 0, (u64)status.st_size });

	stretch.is_public = named || file->sent_out;
	if (views_elsewhere(task, file->number, true))
		file->doubt = DOUBT_UNORDERED;
	if (unchecked || file->doubt == DOUBT_UNORDERED || !(stretch.is_public || stretch.whole))
		rest = (struct range){ 0 };
	/* Even with nothing to compare, the followers must hear whether to keep their copies. */
	if (!range_size(rest) && file->kept == !stretch.is_public)
		return;
	file->kept = !stretch.is_public;
	do {
		stretch.range = (struct range){ rest.start,
						smaller(rest.end, rest.start + MAPPED_SIZE_MAX) };
		check(task, &stretch);
		rest.start = stretch.range.end;
	} while (range_size(rest));
}

static void check_views(struct task *task, struct range addresses, bool goes_on,
			stretch_checker *check)
{
	FOR_EACH_VIEW(view, task->process)
	{
		struct stretch stretch = { .file = mapped_file_numbered(view->file),
					   .range = view_in_file(view, addresses),
					   .goes_on = goes_on };

		if (view->writable && range_size(stretch.range))
			check_stretch(task, stretch, check);
	}
}

void stores_due_at_end(struct task *task, stretch_checker *check)
{
	if (!views_are_lent(task->process))
		check_views(task, EVERYTHING, false, check);
}

static struct mapped_file *exposed_at(const struct task *task, u64 fd)
{
	struct mapped_file *file = mapped_file_at(task, fd);

	return file && file->exposed_count ? file : NULL;
}

/* The bytes in that range leave. With an empty one, the file is only synced. */
static void check_file(struct task *task, struct mapped_file *file, int fd, struct range leaving,
		       stretch_checker *check)
{
	bool leaves = range_size(leaving);

	mapped_file_hold(file, fd);
	for (size_t i = 0; i < file->exposed_count; i++) {
		struct stretch stretch = {
			.file = file,
			.range = range_common(file->exposed[i], leaves ? leaving : EVERYTHING),
			.whole = leaves,
			.goes_on = !leaves,
		};

		if (range_size(stretch.range))
			check_stretch(task, stretch, check);
	}
	mapped_file_release(file);
}

static void check_descriptor(struct task *task, u64 fd, struct range leaving,
			     stretch_checker *check)
{
	struct mapped_file *file = exposed_at(task, fd);
	AUTO_CLOSE int copy = file ? task_take_fd(task, fd) : -1;

	if (file)
		check_file(task, file, copy, leaving, check);
}

static struct range from_offset(struct task *task, u64 fd, s64 offset, u64 size)
{
	AUTO_CLOSE int copy = offset < 0 ? task_take_fd(task, fd) : -1;
	u64 start = smaller((u64)(offset < 0 ? lseek(copy, 0, SEEK_CUR) : offset), INT64_MAX);

	/* Never empty, which would stand for a sync. */
	return (struct range){ start, start + larger(smaller(size, TRANSFER_MAX), 1) };
}

static s64 offset_behind(const struct task *task, u64 address)
{
	s64 offset = -1;

	return address && task_read(task, &offset, address, sizeof(offset)) ? offset : -1;
}

static struct range range_taken(struct task *task, u64 fd)
{
	const struct call *call = &task->call;

	switch (call->decoded.row) {
	case ROW_read:
	case ROW_readv:
		return from_offset(task, fd, -1, call->bulk);
	case ROW_pread64:
	case ROW_preadv:
	case ROW_preadv2:
		return from_offset(task, fd, (s64)argument(call, 3), call->bulk);
	case ROW_sendfile:
		return from_offset(task, fd, offset_behind(task, argument(call, 2)),
				   argument(call, 3));
	case ROW_splice:
	case ROW_copy_file_range:
		return from_offset(task, fd, offset_behind(task, argument(call, 1)),
				   argument(call, 4));
	case ROW_ioctl_FICLONE:
		return EVERYTHING;
	default:
		return (struct range){ 0 };
	}
}

static void check_transfer(struct task *task, stretch_checker *check)
{
	const struct call *call = &task->call;
	int source = call_source(call), destination = call_destination(call);
	u64 from = source < 0 ? 0 : argument(call, (unsigned)source);
	u64 to = destination < 0 ? 0 : argument(call, (unsigned)destination);
	struct mapped_file *filled;

	if (source >= 0 && descriptor_flags(task, from) & FILE_EXPOSED)
		check_descriptor(task, from, range_taken(task, from), check);
	if (destination >= 0 && descriptor_flags(task, to) & FILE_EXPOSED &&
	    (filled = exposed_at(task, to)))
		filled->doubt = filled->doubt ?: DOUBT_CHANGED;
}

/* The kernel names whoever made the socket pair, or is at the other end of the connection. */
static bool stays_in_run(const struct task *task)
{
	AUTO_CLOSE int socket = task_take_fd(task, argument(&task->call, 0));
	struct ucred peer;
	socklen_t size = sizeof(peer);

	return !getsockopt(socket, SOL_SOCKET, SO_PEERCRED, &peer, &size) && task_find(peer.pid);
}

static void check_passed(struct task *task, u64 fd, stretch_checker *check)
{
	struct mapped_file *file = exposed_at(task, fd);

	if (!file || stays_in_run(task))
		return;
	check_descriptor(task, fd, EVERYTHING, check);
	file->sent_out = file->opened_outside = true;
}

static void check_controls(struct task *task, const struct msghdr *message, stretch_checker *check)
{
	u64 from = (u64)message->msg_control,
	    size = smaller(message->msg_controllen, CONTROL_BYTES_MAX);
	struct cmsghdr header;
	s32 fd;

	for (u64 at = 0; at + sizeof(header) <= size; at += CMSG_ALIGN(header.cmsg_len)) {
		if (!task_read(task, &header, from + at, sizeof(header)) ||
		    header.cmsg_len < sizeof(header) || header.cmsg_len > size - at)
			return;
		if (header.cmsg_level != SOL_SOCKET || header.cmsg_type != SCM_RIGHTS)
			continue;
		for (u64 place = sizeof(header); place < header.cmsg_len; place += sizeof(fd))
			if (task_read(task, &fd, from + at + place, sizeof(fd)))
				check_passed(task, (u64)fd, check);
	}
}

static void check_rights(struct task *task, stretch_checker *check)
{
	struct call *call = &task->call;
	u64 count = argument_messages(call, &call->row->args[1]);
	struct msghdr message;

	for (u64 i = 0; i < count && argument_message(call, argument(call, 1), i, &message); i++)
		check_controls(task, &message, check);
}

static bool lies_in_mirror(struct task *task, char *path)
{
	*strrchr(path, '/') = '\0';
	AUTO_CLOSE int folder = open(path, O_PATH | O_CLOEXEC);

	return trees_hold(&calls.policy->mirror, own_descriptor_path(task, folder));
}

/* A link or a rename can give a name that others see to what only the run has used. */
static void check_naming(struct task *task, stretch_checker *check)
{
	AUTO_FREE char *old = argument_path(task, 1), *new = argument_path(task, 3);
	AUTO_CLOSE int fd = old && new ? open(old, O_PATH | O_CLOEXEC) : -1;
	struct stat status;
	struct mapped_file *file = fstat(fd, &status) ? NULL : mapped_file_of(&status, false);

	if (file && new && file->exposed_count && !lies_in_mirror(task, new))
		check_file(task, file, fd, EVERYTHING, check);
}

static bool ends_image(const struct task *task)
{
	const struct call *call = &task->call;
	u16 row = call->decoded.row;

	/* Any other signal lets the monitor look at a process before it dies. */
	if (row == ROW_kill || row == ROW_tkill || row == ROW_tgkill)
		return (s32)argument(call, row == ROW_tgkill ? 2 : 1) == SIGKILL &&
		       ((s32)argument(call, 0) <= 0 ||
			(s32)argument(call, 0) == task->process->pid);
	if (row == ROW_fault)
		return !(signal_dispositions(&task->tracee).caught & SIGNAL_BIT(argument(call, 0)));
	if (call->row->hook == HOOK_EXIT)
		return exit_ends_process(task);
	return call->row->hook == HOOK_EXIT_GROUP || call->row->hook == HOOK_EXEC;
}

void stores_due(struct task *task, stretch_checker *check)
{
	const struct call *call = &task->call;
	u16 row = call->decoded.row;
	struct range unmapped[2];

	if (!mapped_files_exist())
		return;
	if (call->row->hook == HOOK_OPEN || row == ROW_madvise_MADV_REMOVE)
		outside_catch_up();
	call_unmaps(call, unmapped);
	for (size_t i = 0; i < COUNT_OF(unmapped); i++)
		if (range_size(unmapped[i]))
			check_views(task, unmapped[i], false, check);
	check_transfer(task, check);
	if (call_syncs_mappings(call))
		check_views(task,
			    row == ROW_msync ? pages_at(argument(call, 0), argument(call, 1))
					     : EVERYTHING,
			    true, check);
	else if (ends_image(task))
		stores_due_at_end(task, check);
	else if (call->passes_rights)
		check_rights(task, check);
	else if (row == ROW_linkat || row == ROW_renameat2)
		check_naming(task, check);
}

/* A follower names what it has touched itself, as the leader may have stored nothing there. */
static void consider_stores(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	const Dmvx__Stores *stores = annex->stores;
	struct copy *copy = copy_find(stores->number);
	struct range range = { stores->start, stores->end };
	u32 count = blocks_count(range);

	if (!copy || stores->has_shown)
		return;
	bool *touched = blocks_touched(task, stores->number, range);

	copy->kept = stores->keeps;
	for (size_t i = 0; i < stores->n_blocks; i++)
		touched[smaller(stores->blocks[i], count)] = true;
	verdict->blocks = task_keep(task, calloc(count + 1, sizeof(u32)));
	verdict->digests.data = task_keep(task, calloc(count + 1, DIGEST_SIZE));
	for (u32 i = 0; i < count; i++) {
		if (!touched[i])
			continue;
		block_digest(verdict->digests.data + verdict->n_blocks * DIGEST_SIZE, copy->fd,
			     block_range(range, i), task->seat.plan->secret);
		verdict->blocks[verdict->n_blocks++] = i;
	}
	verdict->has_digests = true;
	verdict->digests.len = verdict->n_blocks * DIGEST_SIZE;
}

const struct hooks stores_hooks = { .consider = consider_stores };

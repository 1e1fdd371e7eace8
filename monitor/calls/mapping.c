/* The mappings that are compared: of files, of shared memory and of code. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"

#define MAPPED_SIZE_MAX GIB
#define GROWING_SIZE_MAX (64 * MIB)
#define DEVICE_ZERO makedev(1, 5)

enum {
	ADDRESS,
	LENGTH,
	PROTECTION,
	FLAGS,
	DESCRIPTOR,
	OFFSET
};

static bool is_private_mapping(struct task *task)
{
	const struct call *call = &task->call;

	return argument(call, FLAGS) & MAP_ANONYMOUS && !(argument(call, FLAGS) & MAP_SHARED) &&
	       !(argument(call, PROTECTION) & PROT_EXEC);
}

static bool is_private_protection(struct task *task)
{
	return !(argument(&task->call, PROTECTION) & PROT_EXEC);
}

/* How much of a file of that size the mapping shows, or may come to show through mremap. */
static u64 mapped_size(const struct call *call, u64 file_size)
{
	u64 offset = argument(call, OFFSET);
	u64 length = ROUND_UP(smaller(argument(call, LENGTH), INT64_MAX),
			      larger(call->seat->plan->granule, page_size()));

	if (argument(call, FLAGS) & MAP_SHARED && file_size <= GROWING_SIZE_MAX)
		length = file_size;
	return offset < file_size ? smaller(length, file_size - offset) : 0;
}

/* Leaves the reason why the mapping cannot be replicated, if it cannot, in the task. */
static void propose_mapping(struct task *task, Dmvx__Annex *annex)
{
	const struct call *call = &task->call;
	bool anonymous = argument(call, FLAGS) & MAP_ANONYMOUS;
	AUTO_CLOSE int fd = anonymous ? -1 : task_take_fd(task, argument(call, DESCRIPTOR));
	u8 *digest = task_keep(task, malloc(DIGEST_SIZE));
	struct stat status;

	task->in_hand.mapped = (struct mapped){ .error = anonymous ? 0 : EBADF };
	if (fd < 0 || fstat(fd, &status))
		return;
	task->in_hand.mapped.error =
		S_ISCHR(status.st_mode) && status.st_rdev == DEVICE_ZERO ? 0 : ENODEV;
	if (!S_ISREG(status.st_mode))
		return;
	u64 size = mapped_size(call, (u64)status.st_size);

	if (size <= MAPPED_SIZE_MAX)
		task->in_hand.mapped.bytes =
			file_read_range(task, fd, argument(call, OFFSET), size);
	if (!task->in_hand.mapped.bytes) {
		task->in_hand.mapped.error = size > MAPPED_SIZE_MAX ? ENOMEM : EACCES;
		return;
	}
	task->in_hand.mapped.error = 0;
	task->in_hand.mapped.size = size;
	task->in_hand.mapped.file = mapped_file_number(&status, true);
	digest_compute(digest, task->in_hand.mapped.bytes, size, task->seat.plan->secret);
	annex->mapped = task_new_message(task, &dmvx__mapped_file__descriptor);
	annex->mapped->number = task->in_hand.mapped.file;
	annex->mapped->size = (u64)status.st_size;
	annex->mapped->digest = (ProtobufCBinaryData){ DIGEST_SIZE, digest };
	annex->mapped->path = task_link(task, "fd/%d", (int)argument(call, DESCRIPTOR));
}

static const u8 *read_if_equal(struct task *task, int fd, const Dmvx__MappedFile *file)
{
	u64 size = mapped_size(&task->call, file->size);
	struct data leaders = { .size = size, .digest = file->digest.data }, own = { .size = size };
	struct stat status;

	if (fstat(fd, &status) || !S_ISREG(status.st_mode))
		return NULL;
	own.bytes = file_read_range(task, fd, argument(&task->call, OFFSET), size);
	return own.bytes && data_matches(&leaders, &own, task->seat.plan->secret) ? own.bytes
										  : NULL;
}

static void consider_mapping(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	const struct call *call = &task->call;
	const Dmvx__MappedFile *file = annex->mapped;
	u64 size = file ? mapped_size(call, file->size) : 0;

	if (!file || file->digest.len != DIGEST_SIZE || size > MAPPED_SIZE_MAX)
		return;
	bool is_code = argument(call, PROTECTION) & PROT_EXEC;
	int copy = copy_open(file->number, true);

	if (ftruncate(copy, (off_t)file->size))
		task_fail(task, "cannot keep a copy of a mapped file: %s", strerror(errno));
	if (!is_code && read_if_equal(task, copy, file))
		return;
	AUTO_CLOSE int own = file_open_public(file->path);
	const u8 *bytes = read_if_equal(task, own, file);

	if (bytes && file_write_range(copy, argument(call, OFFSET), bytes, size))
		return;
	verdict->has_wants_bytes = verdict->wants_bytes = true;
	if (is_code)
		verdict->refusal = task_keep(
			task,
			text_format("has no equal copy of %s, and runs code only from its own disk",
				    file->path ? file->path : "a file"));
}

static void place_code(struct task *task)
{
	struct call *call = &task->call;

	if (argument(call, PROTECTION) & PROT_EXEC && !argument(call, ADDRESS))
		call->registers[ADDRESS] =
			layout_place_code(task->process, argument(call, LENGTH), page_size());
	task->process->attributes.maps_shared |= !!(argument(call, FLAGS) & MAP_SHARED);
}

static void lead_mapping(struct task *task, Dmvx__Annex *annex)
{
	const struct mapped *mapped = &task->in_hand.mapped;
	struct call *call = &task->call;

	if (mapped->error == ENODEV || mapped->error == ENOMEM)
		notice("mmap fails with %s: dmvx maps only regular files, up to 1 GiB at "
		       "a time",
		       strerrorname_np(mapped->error));
	place_code(task);
	call->result = mapped->error ? -mapped->error : task_call(task, SYS_mmap, call->registers);
	if (is_error(call->result))
		return;
	task->in_hand.mapped.address = call->result;
	call->result = 0; /* Records hold no address. */
	if (!mapped->file)
		return;
	annex->file_bytes = task_new_message(task, &dmvx__file_bytes__descriptor);
	annex->file_bytes->number = mapped->file;
	if (task->in_hand.wants_bytes)
		annex->file_bytes->data = (ProtobufCBinaryData){ mapped->size, mapped->bytes };
	descriptors_reclassify(task);
}

static void follow_mapping(struct task *task, const Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	const Dmvx__FileBytes *file = annex->file_bytes;
	int copy = file ? copy_open(file->number, false) : -1;
	s64 fd = -1;

	if (file &&
	    (file->data.len > MAPPED_SIZE_MAX ||
	     !file_write_range(copy, argument(call, OFFSET), file->data.data, file->data.len) ||
	     (fd = task_give_fd(task, copy)) < 0))
		task_fail(task, "cannot map its copy of a file: out of memory or descriptors");
	place_code(task);
	call->registers[DESCRIPTOR] = (u64)fd;
	call->registers[FLAGS] &= ~(u64)(MAP_LOCKED | MAP_SYNC | (fd >= 0 ? MAP_HUGETLB : 0));
	call->registers[FLAGS] |= fd < 0 ? MAP_ANONYMOUS : 0;
	hook_execute_too(task, annex);
	task->in_hand.mapped.address = call->result;
	if (fd >= 0)
		TASK_CALL(task, SYS_close, (u64)fd);
}

static void return_address(struct task *task, const Dmvx__Annex *annex)
{
	(void)annex;
	task->call.result = task->in_hand.mapped.address;
}

static u64 written_offset(const struct call *call, int fd, u64 file_size)
{
	u16 row = call->decoded.row;
	bool positioned = row == ROW_pwrite64 || row == ROW_pwritev || row == ROW_pwritev2;

	if (fcntl(fd, F_GETFL) & O_APPEND)
		return file_size - (u64)call->result;
	if (positioned && (s64)argument(call, 3) >= 0)
		return argument(call, 3);
	return (u64)(lseek(fd, 0, SEEK_CUR) - call->result);
}

/* The program's later writes show through its mappings, so they must reach the copies too. */
static void lead_change(struct task *task, Dmvx__Annex *annex)
{
	struct call *call = &task->call;
	struct stat status;

	lead_execute(call);
	if (!(call->file.flags & FILE_MAPPED) || call->result < 0)
		return;
	AUTO_CLOSE int fd = task_take_fd(task, argument(call, 0));
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", fd);
	AUTO_CLOSE int readable = open(path, O_RDONLY | O_CLOEXEC);

	if (fstat(fd, &status))
		return;
	Dmvx__FileBytes *file = task_new_message(task, &dmvx__file_bytes__descriptor);

	file->number = mapped_file_number(&status, false);
	file->size = (u64)status.st_size;
	file->offset = written_offset(call, fd, file->size);
	file->data.data = file_read_range(task, readable, file->offset, (u64)call->result);
	file->data.len = file->data.data ? (size_t)call->result : 0;
	annex->file_bytes = file;
}

static void follow_change(struct task *task, const Dmvx__Annex *annex)
{
	const Dmvx__FileBytes *file = annex->file_bytes;
	int copy = file ? copy_open(file->number, false) : -1;

	if (copy >= 0 && (ftruncate(copy, (off_t)file->size) ||
			  !file_write_range(copy, file->offset, file->data.data, file->data.len)))
		task_fail(task, "cannot keep its copy of a mapped file in step: %s",
			  strerror(errno));
}

const struct hooks mmap_hooks = {
	.private = is_private_mapping,
	.propose = propose_mapping,
	.consider = consider_mapping,
	.lead = lead_mapping,
	.follow = follow_mapping,
	.after = return_address,
};
const struct hooks mprotect_hooks = { .private = is_private_protection,
				      .follow = hook_execute_too };
const struct hooks changes_hooks = { .lead = lead_change, .follow = follow_change };

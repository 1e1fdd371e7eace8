/* The mappings that are compared: of files, of shared memory and of code. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/cleanup.h"
#include "monitor/calls/internal.h"
#include "monitor/calls/mappings.h"

#define DEVICE_ZERO makedev(1, 5)

static bool is_shared(const struct call *call)
{
	return argument(call, MAP_ARG_FLAGS) & MAP_SHARED;
}

static bool is_code(const struct call *call)
{
	return argument(call, MAP_ARG_PROTECTION) & PROT_EXEC;
}

static bool names_no_address(const struct call *call)
{
	return !argument(call, MAP_ARG_ADDRESS) &&
	       !(argument(call, MAP_ARG_FLAGS) & (MAP_FIXED | MAP_FIXED_NOREPLACE));
}

/* Gives the call an address if the layout asks for one, and says whether it did. */
static bool take_hint(struct task *task, int file)
{
	struct call *call = &task->call;
	const struct wish wish = { argument(call, MAP_ARG_LENGTH), argument(call, MAP_ARG_FLAGS),
				   argument(call, MAP_ARG_OFFSET), is_code(call), file };

	return names_no_address(call) &&
	       (call->registers[MAP_ARG_ADDRESS] = layout_hint(task->process, &wish));
}

static bool is_private_mapping(struct task *task)
{
	const struct call *call = &task->call;

	if (!(argument(call, MAP_ARG_FLAGS) & MAP_ANONYMOUS) || is_shared(call) || is_code(call))
		return false;
	if (!take_hint(task, -1))
		return unmap_hooks.private(task);
	tracee_return(&task->tracee, task_call(task, SYS_mmap, call->registers));
	return true;
}

/* What the mapping shows of a file of that size. */
static struct range mapped_range(const struct call *call, u64 file_size)
{
	u64 offset = smaller(argument(call, MAP_ARG_OFFSET), file_size);
	u64 length = ROUND_UP(smaller(argument(call, MAP_ARG_LENGTH), INT64_MAX),
			      larger(call->seat->plan->granule, page_size()));

	return (struct range){ offset, offset + smaller(length, file_size - offset) };
}

/* Even a read-only mapping, since mprotect can change that. */
static bool may_write(const struct call *call, int fd)
{
	return is_shared(call) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDWR;
}

static struct sharing mapping_shares(struct task *task)
{
	const struct call *call = &task->call;
	bool of_file = is_shared(call) && !(argument(call, MAP_ARG_FLAGS) & MAP_ANONYMOUS);
	AUTO_CLOSE int fd = of_file ? task_take_fd(task, argument(call, MAP_ARG_DESCRIPTOR)) : -1;
	struct stat status;

	if (fd < 0 || fstat(fd, &status) || !S_ISREG(status.st_mode))
		return (struct sharing){ 0 };
	return (struct sharing){ mapped_file_of(&status, true), may_write(call, fd) };
}

struct sharing call_shares(struct task *task)
{
	const struct call *call = &task->call;

	if (calls.policy->free_shared_memory ||
	    call->seat->plan->route[call->decoded.row] == ROUTE_DENIED)
		return (struct sharing){ 0 };
	if (call->decoded.row == ROW_mmap)
		return mapping_shares(task);
	if (call->decoded.row == ROW_shmat)
		return (struct sharing){ mapped_segment((int)argument(call, 0)), true };
	if (call->row->flags & ROW_CHANGES && call->file.flags & FILE_MAPPED)
		return (struct sharing){ mapped_file_at(task, argument(call, 0)), true };
	return (struct sharing){ 0 };
}

/* Returns the reason why the mapping cannot be replicated, or 0. */
static int propose_file(struct task *task, int fd, const struct stat *status, Dmvx__Annex *annex)
{
	const struct call *call = &task->call;
	struct mapped *mapped = &task->in_hand.mapped;
	struct range range = mapped_range(call, (u64)status->st_size);
	u8 *digest = task_keep(task, malloc(DIGEST_SIZE));

	if (range_size(range) > MAPPED_SIZE_MAX)
		return ENOMEM;
	outside_catch_up();
	struct mapped_file *file = mapped_file_of(status, true);

	mapped->parts = parts_choose(task, is_code(call) ? NULL : file, fd, range);
	outside_catch_up_after(file);
	mapped->bytes = parts_read(task, mapped->parts, (struct file_reader){ .fd = fd });
	if (!mapped->bytes)
		return EACCES;
	mapped->file = file->number;
	mapped->may_write = may_write(call, fd);
	digest_compute(digest, mapped->bytes, parts_size(mapped->parts, range),
		       task->seat.plan->secret);

	Dmvx__MappedFile *shown = task_new_message(task, &dmvx__mapped_file__descriptor);

	annex->mapped = shown;
	shown->number = file->number;
	shown->size = (u64)status->st_size;
	shown->parts = mapped->parts;
	shown->digest = (ProtobufCBinaryData){ DIGEST_SIZE, digest };
	shown->path = task_link(task, "fd/%d", (int)argument(call, MAP_ARG_DESCRIPTOR));
	shown->may_write = mapped->may_write;
	annex->dropped = mapped_files_dropped(task, &annex->n_dropped);
	return 0;
}

static void propose_mapping(struct task *task, Dmvx__Annex *annex)
{
	const struct call *call = &task->call;
	bool anonymous = argument(call, MAP_ARG_FLAGS) & MAP_ANONYMOUS;
	AUTO_CLOSE int fd = anonymous ? -1 : task_take_fd(task, argument(call, MAP_ARG_DESCRIPTOR));
	int *error = &task->in_hand.mapped.error;
	struct stat status;

	if (fd < 0 || fstat(fd, &status))
		*error = anonymous ? 0 : EBADF;
	else if (S_ISREG(status.st_mode))
		*error = propose_file(task, fd, &status, annex);
	else
		*error = S_ISCHR(status.st_mode) && status.st_rdev == DEVICE_ZERO ? 0 : ENODEV;
}

static const u8 *read_if_equal(struct task *task, int fd, const Dmvx__MappedFile *file)
{
	u64 size = parts_size(file->parts, EVERYTHING);
	struct data leaders = { .size = size, .digest = file->digest.data }, own = { .size = size };

	own.bytes = parts_read(task, file->parts, (struct file_reader){ .fd = fd });
	return own.bytes && data_matches(&leaders, &own, task->seat.plan->secret) ? own.bytes
										  : NULL;
}

/* All of a piece of code must be checked against this host's own disk. */
static bool is_well_formed(const struct call *call, const Dmvx__MappedFile *file)
{
	struct range range = mapped_range(call, file->size);
	u64 size = parts_size(file->parts, range);

	return file->digest.len == DIGEST_SIZE && size <= MAPPED_SIZE_MAX &&
	       (!is_code(call) || (size == range_size(range) && !file->parts->n_holes));
}

void copies_drop(const Dmvx__Annex *annex)
{
	for (size_t i = 0; i < annex->n_dropped; i++) {
		struct copy *copy = copy_find(annex->dropped[i]);

		if (copy)
			copy->kept = false;
	}
}

static void consider_mapping(struct task *task, const Dmvx__Annex *annex, Dmvx__Verdict *verdict)
{
	const struct call *call = &task->call;
	const Dmvx__MappedFile *file = annex->mapped;

	copies_drop(annex);
	if (!file || !is_well_formed(call, file))
		return;
	const struct copy *copy = copy_make(file->number);

	task->in_hand.mapped.file = file->number;
	task->in_hand.mapped.may_write = file->may_write && is_shared(call);
	if (!copy || ftruncate(copy->fd, (off_t)file->size) ||
	    !parts_clear_holes(file->parts, copy->fd)) {
		task_fail(task, "cannot keep a copy of a mapped file: %s", strerror(errno));
		return;
	}
	if (!is_code(call) && read_if_equal(task, copy->fd, file))
		return;
	AUTO_CLOSE int own = file_open_public(file->path);
	const u8 *bytes = own < 0 ? NULL : read_if_equal(task, own, file);

	if (bytes && parts_write(file->parts, copy->fd, bytes))
		return;
	verdict->has_wants_bytes = verdict->wants_bytes = true;
	if (is_code(call))
		verdict->refusal = task_keep(
			task,
			text_format("has no equal copy of %s, and runs code only from its own disk",
				    file->path ? file->path : "a file"));
}

static void place(struct task *task, int file)
{
	struct call *call = &task->call;
	u64 length = argument(call, MAP_ARG_LENGTH), *address = &call->registers[MAP_ARG_ADDRESS];
	bool is_free = !take_hint(task, file) && names_no_address(call);

	if (is_free && task->in_hand.mapped.may_write)
		*address = traps_place(task, length);
	else if (is_free && is_shared(call) && !task->in_hand.mapped.file)
		*address = traps_place_anonymous(task, length);
	task->process->attributes.maps_shared |= is_shared(call);
}

static void lead_mapping(struct task *task, Dmvx__Annex *annex)
{
	struct mapped *mapped = &task->in_hand.mapped;
	struct call *call = &task->call;

	if (mapped->error == ENODEV || mapped->error == ENOMEM)
		notice("mmap fails with %s: dmvx maps only regular files, up to 1 GiB at "
		       "a time",
		       strerrorname_np(mapped->error));
	AUTO_CLOSE int file =
		mapped->file ? task_take_fd(task, argument(call, MAP_ARG_DESCRIPTOR)) : -1;

	place(task, file);
	call->result = mapped->error ? -mapped->error : task_call(task, SYS_mmap, call->registers);
	if (is_error(call->result))
		return;
	mapped->address = call->result;
	call->result = 0; /* Records hold no address. */
	if (!mapped->file || !task->in_hand.wants_bytes)
		return;
	annex->file_bytes = task_new_message(task, &dmvx__file_bytes__descriptor);
	annex->file_bytes->number = mapped->file;
	annex->file_bytes->parts = mapped->parts;
	annex->file_bytes->data =
		(ProtobufCBinaryData){ parts_size(mapped->parts, EVERYTHING), mapped->bytes };
}

/* Read-only if the leader's is, so that mprotect has the same result in every variant. */
static s64 give_copy(struct task *task)
{
	const struct mapped *mapped = &task->in_hand.mapped;
	const struct copy *copy = copy_find(mapped->file);
	AUTO_FREE char *path = text_format("/proc/self/fd/%d", copy ? copy->fd : -1);
	AUTO_CLOSE int fd = open(path, (mapped->may_write ? O_RDWR : O_RDONLY) | O_CLOEXEC);

	return fd < 0 ? -errno : task_give_fd(task, fd);
}

void map_copy(struct task *task, u64 registers[CALL_ARGS])
{
	s64 fd = task->in_hand.mapped.file ? give_copy(task) : -1;

	if (task->in_hand.mapped.file && fd < 0)
		task_fail(task, "cannot map its copy of a file: %s", strerror((int)-fd));
	registers[MAP_ARG_DESCRIPTOR] = (u64)fd;
	registers[MAP_ARG_FLAGS] &= ~(u64)(MAP_LOCKED | MAP_SYNC | (fd >= 0 ? MAP_HUGETLB : 0));
	registers[MAP_ARG_FLAGS] |= fd < 0 ? MAP_ANONYMOUS : 0;
	task->in_hand.mapped.address = task_call(task, SYS_mmap, registers);
	if (is_error(task->in_hand.mapped.address) && !task->tracee.dead)
		task_diverge(task, DMVX__DIVERGENCE__KIND__ARGUMENT,
			     "the call succeeded in the leader and failed in the follower");
	if (fd >= 0)
		TASK_CALL(task, SYS_close, (u64)fd);
}

static void follow_mapping(struct task *task, const Dmvx__Annex *annex)
{
	if (annex->file_bytes && !is_code(&task->call))
		view_write_bytes(task, annex->file_bytes, mapped_range(&task->call, INT64_MAX));
	const struct copy *copy = copy_find(task->in_hand.mapped.file);

	place(task, copy ? copy->fd : -1);
	map_copy(task, task->call.registers);
}

static struct view new_view(const struct task *task)
{
	const struct call *call = &task->call;
	const struct mapped *mapped = &task->in_hand.mapped;

	return (struct view){
		.range = pages_at((u64)mapped->address, argument(call, MAP_ARG_LENGTH)),
		.offset = argument(call, MAP_ARG_OFFSET),
		/* Code cannot grow by mremap, since its bytes would come from the leader. */
		.file = is_code(call) && !mapped->may_write ? 0 : mapped->file,
		.shared = is_shared(call),
		.watched = mapped->may_write,
		.writable = mapped->may_write && argument(call, MAP_ARG_PROTECTION) & PROT_WRITE,
	};
}

static void led_mapping(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = new_view(task);

	(void)annex;
	view_led(task, &view, argument(&task->call, MAP_ARG_DESCRIPTOR));
}

static void followed_mapping(struct task *task, const Dmvx__Annex *annex)
{
	struct view view = new_view(task);

	(void)annex;
	view_followed(task, &view);
}

const struct hooks mmap_hooks = {
	.private = is_private_mapping,
	.propose = propose_mapping,
	.consider = consider_mapping,
	.lead = lead_mapping,
	.follow = follow_mapping,
	.after_lead = led_mapping,
	.after_follow = followed_mapping,
};

/* Sets up the window in a variant. */
#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/tasks/internal.h"

#define READ_WRITE (PROT_READ | PROT_WRITE)

_Static_assert(WINDOW_PLAN + sizeof(struct plan) <= WINDOW_IMAGE_SIZE, "the image holds the plan");

extern const u8 ipmon_code_end[];

/* ipmon and the plan, as a sealed memfd. */
static int image;

/* Then no call instruction ends at the address that the filter allows: see arbiter-kmod/uapi.h. */
static bool require_token(off_t gate)
{
	const size_t size = 2UL * ARCH_CALL_LENGTH;

	return pwrite(image, ipmon_code + CODE_TOKEN_GATE, size, gate - (off_t)size) >= 0;
}

bool window_build_image(bool with_tokens, struct error *error)
{

	image = memfd_create("dmvx", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	if (image < 0 || ftruncate(image, WINDOW_IMAGE_SIZE) ||
	    pwrite(image, ipmon_code, (size_t)(ipmon_code_end - ipmon_code), WINDOW_CODE) < 0 ||
	    (with_tokens &&
	     !(require_token(CODE_GATE_RETURN) && require_token(CODE_WAIT_RETURN))) ||
	    pwrite(image, tasks.setup.plan, sizeof(*tasks.setup.plan), WINDOW_PLAN) < 0 ||
	    fcntl(image, F_ADD_SEALS, F_SEAL_WRITE | F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL))
		return fail(error, "cannot put ipmon in a memfd: %s; allow memfd_create",
			    strerror(errno));
	return true;
}

bool window_overlaps(u64 start, u64 size)
{
	start &= ADDRESS_BITS;
	return start < tasks.setup.window + WINDOW_SIZE &&
	       (start >= tasks.setup.window || size > tasks.setup.window - start);
}

/* The kernel refuses any range that wraps once it is rounded up, and more for munmap. */
static bool range_is_refused(const struct call *call)
{
	u64 start = argument(call, 0) & ADDRESS_BITS, size = argument(call, 1);

	return start % page_size() || size > UINT64_MAX - page_size() + 1 - start ||
	       (call->decoded.row == ROW_munmap && size > ADDRESS_BITS - start);
}

bool window_is_changed_by(const struct call *call)
{
	if (call->row->hook == HOOK_MMAP && !(argument(call, 3) & MAP_FIXED))
		return false;
	if (call->row->hook == HOOK_MREMAP)
		return window_overlaps(argument(call, 0), argument(call, 1)) ||
		       (argument(call, 3) & MREMAP_FIXED &&
			window_overlaps(argument(call, 4), argument(call, 2)));
	return call->row->flags & ROW_RANGE && !range_is_refused(call) &&
	       window_overlaps(argument(call, 0), argument(call, 1));
}

static s64 map(struct task *task, u64 at, u64 size, u64 protection, int fd, u64 offset)
{
	u64 arguments[CALL_ARGS] = { tasks.setup.window + at, size,    protection,
				     MAP_SHARED | MAP_FIXED,  (u64)fd, offset };
	s64 result = task_call(task, SYS_mmap, arguments);
	struct rlimit limit;

	/* A process that is over its limit cannot even replace a mapping, but it can still fork. */
	if (result != -ENOMEM || !limit_lift(task, RLIMIT_AS, &limit))
		return result;
	result = task_call(task, SYS_mmap, arguments);
	limit_restore(task, RLIMIT_AS, &limit);
	return result;
}

static s64 map_group(struct task *task, bool with_image)
{
	struct group *group = task->process->group;
	int fds[PASSED_MAX] = { group->buffer_fd, group->fetch_fd, image };
	unsigned count = with_image ? 3 : 2;
	s64 result = task_give_fds(task, fds, count);

	/* A process that joins the group later needs them, but most groups never gain one. */
	if (!is_spare_descriptor(group->fetch_fd, 1)) {
		close(take_fd(&group->buffer_fd));
		close(take_fd(&group->fetch_fd));
	}
	if (result < 0)
		return result;
	const struct {
		u64 at, size, protection;
		int fd;
		u64 offset;
	} parts[] = {
		{ WINDOW_KEPT, KEPT_SIZE, READ_WRITE, fds[0], BUFFER_KEPT },
		{ WINDOW_KEPT + KEPT_SIZE, BUFFER_SIZE, READ_WRITE, fds[0], 0 },
		{ WINDOW_RING + RING_SIZE, RING_SIZE, READ_WRITE, fds[0], BUFFER_RING },
		{ WINDOW_FETCH, FETCH_SIZE, PROT_READ, fds[1], 0 },
		{ WINDOW_CODE, WINDOW_IMAGE_SIZE, PROT_READ | PROT_EXEC, fds[2], 0 },
	};

	for (size_t i = 0; i < COUNT_OF(parts) - !with_image && result >= 0; i++)
		result = map(task, parts[i].at, parts[i].size, parts[i].protection, parts[i].fd,
			     parts[i].offset);
	task_close_fds(task, fds, count);
	return result;
}

static void check_mapped(struct task *task, s64 result)
{
	if (result == -EMFILE && tasks.setup.role->may_kill && task->process != tasks.root) {
		notice("a new process is killed: its descriptors are at the hard limit, "
		       "and dmvx needs five to set it up");
		kill(task->process->pid, SIGKILL);
		tracee_answers(&task->tracee);
	} else if (result < 0)
		task_fail(task,
			  "cannot map ipmon and its buffer into process %d: %s; it needs five "
			  "free descriptors, 450 MiB of address space, and a monitor that may "
			  "trace it (CAP_SYS_PTRACE, once it has changed user)",
			  task->process->pid, strerror((int)-result));
}

/* Until ipmon's own trampoline is mapped, a copy borrows the place where the task stands. */
static void window_install(struct task *task)
{
	u64 place = registers_pc(&task->tracee.site);
	u8 borrowed[TRAMPOLINE_SIZE];

	if (!task_read(task, borrowed, place, sizeof(borrowed)) ||
	    !tracee_write_code(&task->tracee, place, ipmon_code + CODE_TRAMPOLINE,
			       sizeof(borrowed))) {
		check_mapped(task, -errno);
		return;
	}
	task->tracee.trampoline = place;
	tracee_park(&task->tracee);
	s64 result =
		TASK_CALL(task, SYS_mmap, tasks.setup.window + WINDOW_PRIVATE, WINDOW_PRIVATE_SIZE,
			  READ_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, ~0UL);

	check_mapped(task, result < 0 ? result : map_group(task, true));
	tracee_write_code(&task->tracee, place, borrowed, sizeof(borrowed));
	task->tracee.trampoline = tasks.setup.window + CODE_TRAMPOLINE;
	task->process->has_window = true;
}

void window_remap(struct task *task)
{
	check_mapped(task, map_group(task, false));
}

/* Gives the task a group of its own, and maps that over whatever it inherited. */
bool window_renew(struct task *task, u32 stream)
{
	struct error error;
	struct group *group = group_create(stream, &error);

	if (!group) {
		task_fail(task, "%s", error.text);
		return false;
	}
	group_join(group, task, 0);
	if (!task->process->executable)
		limits_adopt(task->process);
	if (task->process->has_window)
		window_remap(task);
	else
		window_install(task);
	return !task->tracee.dead;
}

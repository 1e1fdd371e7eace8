#include "monitor/image/sanitizer.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/mman.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/image/internal.h"
#include "monitor/image/runtime.h"
#include "report/finding.h"

/* How deep in libc a call of the runtime's may be. pthread_getattr_np() has the deepest. */
#define CALLERS_MAX 8

#define REPORTERS_MAX 8

/* What the runtime is told that its file is. The real number may be below 3, which it refuses. */
#define RUNTIME_FD INT32_MAX

/* To learn whether memory can be read, it writes that to a new pipe. Both ends get this number. */
#define PROBE_FD (INT32_MAX - 1)
#define PROBE_MAX (64 * KIB)

/*
 * The program's own ASAN_OPTIONS and UBSAN_OPTIONS can change these. With the usual 16 bytes
 * between small blocks, an offset that reaches the next block in the leader could reach it here
 * too.
 */
#define DEFAULT_OPTIONS \
	"redzone=32:allocator_may_return_null=1:max_malloc_fill_size=0:print_legend=0"

/*
 * And not these. They end the process at the first finding, and leave signals, limits and symbols
 * alone. Leak detection needs ptrace, and the slow unwinder and giving memory back make calls.
 */
#define FIXED_OPTIONS                                                                     \
	"halt_on_error=1:abort_on_error=0:detect_leaks=0:verify_asan_link_order=0:"       \
	"handle_segv=0:handle_sigbus=0:handle_sigfpe=0:handle_sigill=0:handle_sigtrap=0:" \
	"handle_abort=0:use_sigaltstack=0:disable_coredump=0:symbolize=0:color=never:"    \
	"log_path=stderr:fast_unwind_on_fatal=1:allocator_release_to_os_interval_ms=-1:"  \
	"stack_trace_format=\"" FINDING_FRAME_FORMAT "\""

/* What runtimes have printed so far. A few processes may be reporting at once. */
static struct printed {
	size_t size;
	pid_t pid;
	char text[FINDING_MAX + 1];
} printed[REPORTERS_MAX];

static void look_into(struct task *task, const char *link, u64 start)
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", task->tracee.tid, link);
	AUTO_CLOSE int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
	const struct runtime *runtime = runtime_in(fd);
	struct image *image = task->process->image;

	if (!runtime || image->runtime_count == RUNTIMES_MAX)
		return;
	if (!runtime->count)
		task_abort(task, 0,
			   "cannot use the sanitizer in %s, which is stripped; keep its symbols",
			   task_link(task, "%s", link));
	else if (runtime->has_allocator && images.setup.policy->typed_heap)
		task_abort(task, 0,
			   "cannot use AddressSanitizer with diversity.heap = typed, since "
			   "both replace malloc; leave one out");
	else
		image->runtimes[image->runtime_count++] = (struct placed_runtime){ runtime, start };
}

void sanitizer_expect(struct task *task)
{
	struct image *image = task->process->image;

	image->is_other_build = true;
	image->runtime_fd = -1;
	look_into(task, "exe", image->modules[0].start);
}

void sanitizer_note_library(struct task *task, int fd, u64 start)
{
	if (task->process->image->is_other_build && !task->process->image->started)
		look_into(task, task_keep(task, text_format("fd/%d", fd)), start);
}

bool sanitizer_is_present(const struct task *task)
{
	return task->process->image->runtime_count;
}

/* It asks where stacks lie when a thread starts, jumps or throws, and makes pipes to probe with. */
bool sanitizer_shares_site(const struct task *task)
{
	u16 row = task->call.decoded.row;

	return sanitizer_is_present(task) &&
	       (row == ROW_pipe2 || row == ROW_prlimit64 || row == ROW_sched_getaffinity ||
		row == ROW_sigaltstack);
}

static bool in_runtime(const struct image *image, u64 address)
{
	for (unsigned i = 0; i < image->runtime_count; i++)
		if (runtime_holds(image->runtimes[i].runtime, address - image->runtimes[i].start))
			return true;
	return false;
}

static bool is_path(struct task *task, const char *wanted)
{
	const char *path = task_read_path(task, argument(&task->call, 1));

	return path && !strcmp(path, wanted);
}

static bool is_runtimes_call(struct task *task)
{
	const struct call *call = &task->call;
	const struct image *image = task->process->image;
	struct unwind_start start = registers_unwind(&task->tracee.site, NULL);
	u64 callers[CALLERS_MAX] = { start.pc };

	/* After a jump off the signal stack, it has libc find the main stack in the maps. */
	if (image->runtime_fd >= 0 && call->row->args[0].kind == ARG_FD &&
	    (s32)argument(call, 0) == RUNTIME_FD)
		return true;
	if (sanitizer_shares_site(task) ||
	    (call->decoded.row == ROW_openat && is_path(task, "/proc/self/maps")))
		backtrace_addresses(callers, CALLERS_MAX, task->tracee.tid, &start);
	for (unsigned i = 0; i < CALLERS_MAX; i++)
		if (callers[i] && in_runtime(image, callers[i]))
			return true;
	return false;
}

static void write_options(struct task *task, int fd, const char *name)
{
	AUTO_FCLOSE FILE *environment = tracee_open_proc(&task->tracee, "environ");
	AUTO_FREE char *variable = NULL;
	const char *own = NULL;
	size_t room = 0;

	while (!own && environment && getdelim(&variable, &room, '\0', environment) > 0)
		own = strncmp(variable, name, strlen(name)) ? NULL : variable + strlen(name);
	dprintf(fd, "%s%s:%s:%s%c", name, DEFAULT_OPTIONS, own ?: "", FIXED_OPTIONS, '\0');
}

/* The runtime reads its options from this file, so the program's environment need not change. */
static int open_environment(struct task *task)
{
	int fd = memfd_create("dmvx-sanitizer", MFD_CLOEXEC);

	write_options(task, fd, "ASAN_OPTIONS=");
	write_options(task, fd, "UBSAN_OPTIONS=");
	lseek(fd, 0, SEEK_SET);
	return fd;
}

static int open_own(struct task *task, const char *name)
{
	AUTO_FREE char *path = text_format("/proc/%d/%s", task->tracee.tid, name);

	return open(path, O_RDONLY | O_CLOEXEC);
}

/* The monitor does the opening, so the runtime's flags count for nothing. */
static s64 open_file(struct task *task)
{
	int *given = &task->process->image->runtime_fd;

	if (*given >= 0)
		return -EMFILE;
	AUTO_CLOSE int fd = is_path(task, "/proc/self/environ")	  ? open_environment(task)
			    : is_path(task, "/proc/self/maps")	  ? open_own(task, "maps")
			    : is_path(task, "/proc/self/cmdline") ? open_own(task, "cmdline")
								  : -1;

	*given = fd < 0 ? -EACCES : (int)task_give_fd(task, fd);
	return *given < 0 ? *given : RUNTIME_FD;
}

static s64 use_file(struct task *task)
{
	const struct call *call = &task->call;
	int *given = &task->process->image->runtime_fd;

	if (*given < 0 || (s32)argument(call, 0) != RUNTIME_FD)
		return -EBADF;
	if (call->decoded.row == ROW_close)
		return TASK_CALL(task, SYS_close, (u64)take_fd(given));
	return TASK_CALL(task, SYS_read, (u64)*given, argument(call, 1), argument(call, 2));
}

static s64 name_executable(struct task *task)
{
	const char *name = task->process->executable;
	u64 size = smaller(strlen(name), argument(&task->call, 3));

	if (!is_path(task, "/proc/self/exe"))
		return -EACCES;
	return task_write(task, argument(&task->call, 2), name, size) ? (s64)size : -EFAULT;
}

static s64 make_probe(struct task *task)
{
	const s32 ends[] = { PROBE_FD, PROBE_FD };

	return task_write(task, argument(&task->call, 0), ends, sizeof(ends)) ? 0 : -EFAULT;
}

static s64 probe(struct task *task)
{
	u64 size = smaller(argument(&task->call, 2), PROBE_MAX);
	void *scratch = task_keep(task, malloc(PROBE_MAX));

	return task_read(task, scratch, argument(&task->call, 1), size) ? (s64)size : -EFAULT;
}

static struct printed *printed_by(const struct process *process)
{
	struct printed *own = &printed[process->pid % REPORTERS_MAX];

	if (own->pid != process->pid)
		*own = (struct printed){ .pid = process->pid };
	return own;
}

static s64 print(struct task *task)
{
	struct printed *own = printed_by(task->process);
	u64 size = smaller(argument(&task->call, 2), FINDING_MAX - own->size);

	if (task_read(task, own->text + own->size, argument(&task->call, 1), size))
		own->size += size;
	return (s64)smaller(argument(&task->call, 2), INT32_MAX);
}

static void raise_finding(struct task *task)
{
	struct failure failure = failure_diverged(task->process->group, task,
						  DMVX__DIVERGENCE__KIND__SANITIZER, NULL);

	failure.divergence.finding = printed_by(task->process)->text;
	task_raise(task, &failure);
}

static s64 answer(struct task *task)
{
	const struct call *call = &task->call;

	switch (call->decoded.row) {
	case ROW_openat:
		return open_file(task);
	case ROW_read:
	case ROW_close:
		return use_file(task);
	case ROW_readlinkat:
		return name_executable(task);
	case ROW_write:
		return (s32)argument(call, 0) == PROBE_FD ? probe(task) : print(task);
	case ROW_pipe2:
		return make_probe(task);
	case ROW_getpid:
		return task->process->leader_pid;
	case ROW_gettid:
		return task->leader_tid;
	case ROW_prlimit64: /* These two only ask, whatever the runtime wanted to set. */
		return TASK_CALL(task, SYS_prlimit64, 0, argument(call, 1), 0, argument(call, 3));
	case ROW_sigaltstack:
		return TASK_CALL(task, SYS_sigaltstack, 0, argument(call, 1));
	case ROW_rt_sigprocmask: /* A follower gets signals only at recorded calls anyway. */
		return 0;
	default:
		return -ENOSYS;
	}
}

bool sanitizer_carry(struct task *task)
{
	/* Its memory is like the program's: private if it is anonymous, and compared otherwise. */
	if (!sanitizer_is_present(task) || task->call.row->flags & ROW_RANGE ||
	    !is_runtimes_call(task))
		return false;
	if (task->call.row->hook == HOOK_EXIT_GROUP)
		raise_finding(task);
	else
		tracee_return(&task->tracee, answer(task));
	return true;
}

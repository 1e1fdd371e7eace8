/*
 * A file that ipmon has opened outside the local trees. Asking the monitor what it is would cost a
 * stop for each open, so ipmon asks the kernel, and leaves to the monitor only what is unusual.
 */
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "ipmon/ipmon.h"

/* The bits of a dev_t that hold the major number, as the kernel gives it. */
#define DEVICE_MAJOR_BITS 0xfff00

bool open_is_anywhere(const struct call *call)
{
	return call->row->hook == HOOK_OPEN && call->result >= 0 && !(call->flags & RECORD_LOCAL);
}

/* Files in /proc have neither a size nor a disk. Some hold addresses, and some are refused. */
static bool may_be_in_proc(const struct stat *status)
{
	return (S_ISREG(status->st_mode) || S_ISDIR(status->st_mode)) && !status->st_size &&
	       !(status->st_dev & DEVICE_MAJOR_BITS);
}

/* By way of /proc/PID/fd. It may be one of the run's own channels, which has a new end then. */
static bool is_reopened_pipe(const struct plan *plan, const struct stat *status)
{
	return S_ISFIFO(status->st_mode) &&
	       (!plan->pipe_device || status->st_dev == plan->pipe_device);
}

/*
 * Only the monitor knows which files the run can change through a mapping. If there are any, an
 * epoch of 0 has it look at the first read. The epoch is read first, because it is raised last.
 */
static u32 epoch_to_claim(const struct control *control)
{
	u32 epoch = load_acquire(&control->file_epoch);

	return control->nothing_exposed ? epoch : 0;
}

bool open_inspect(struct call *call)
{
	u64 fd = (u64)call->result;
	struct stat status;

	if (host_own_call(call, SYS_fstat, (u64[CALL_ARGS]){ fd, (u64)&status }) ||
	    may_be_in_proc(&status) || is_reopened_pipe(call->seat->plan, &status)) {
		host_own_call(call, SYS_close, (u64[CALL_ARGS]){ fd });
		return false;
	}
	u32 flags = FILE_KNOWN | epoch_to_claim(call->seat->control) << FILE_EPOCH_SHIFT;

	if (S_ISREG(status.st_mode))
		file_set(call, fd, &(struct file){ .flags = flags | FILE_QUICK });
	else if (S_ISDIR(status.st_mode))
		file_set(call, fd, &(struct file){ .flags = flags });
	return true;
}

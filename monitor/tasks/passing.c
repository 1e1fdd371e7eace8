/* Passes descriptors to and from a variant. */
#include <errno.h>
#include <fcntl.h>
#include <sys/pidfd.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "monitor/tasks/internal.h"

#define PIDFD_OF_THREAD O_EXCL /* Linux 6.9 */

/* All that recvmsg needs, in one piece. */
struct parcel {
	struct msghdr message;
	struct iovec vector;
	_Alignas(struct cmsghdr) u8 control[CMSG_SPACE(PASSED_MAX * sizeof(int))];
	u8 byte;
};

int task_take_fd(const struct task *task, u64 fd)
{
	AUTO_CLOSE int process = pidfd_open(task->process->pid, 0);
	int copy = pidfd_getfd(process, (int)fd, 0);

	if (copy >= 0 || task->tracee.tid == task->process->pid)
		return copy;
	/* The main thread may have exited, and then it has no descriptors. */
	AUTO_CLOSE int thread = pidfd_open(task->tracee.tid, PIDFD_OF_THREAD);

	return pidfd_getfd(thread, (int)fd, 0);
}

/* For a parcel that lies at that address, here or in the variant. */
static void address_parcel(struct parcel *parcel, u8 *at, unsigned count)
{
	parcel->vector = (struct iovec){ at + offsetof(struct parcel, byte), 1 };
	parcel->message = (struct msghdr){
		.msg_iov = (struct iovec *)(at + offsetof(struct parcel, vector)),
		.msg_iovlen = 1,
		.msg_control = at + offsetof(struct parcel, control),
		.msg_controllen = CMSG_LEN(count * sizeof(int)),
	};
}

static s64 post(struct task *task, const int ends[2], int fds[], unsigned count)
{
	struct parcel parcel = { 0 };
	struct cmsghdr *header = (struct cmsghdr *)parcel.control;
	u64 at = tasks.setup.window + WINDOW_PARCEL;
	AUTO_CLOSE int end = task_take_fd(task, (u64)ends[0]);

	address_parcel(&parcel, (u8 *)&parcel, count);
	*header = (struct cmsghdr){ CMSG_LEN(count * sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA(header), fds, count * sizeof(int));
	if (end < 0 || sendmsg(end, &parcel.message, MSG_DONTWAIT) < 0)
		return -errno;
	address_parcel(&parcel, (u8 *)at, count);
	task_write(task, at, &parcel, sizeof(parcel));
	s64 result =
		TASK_CALL(task, SYS_recvmsg, (u64)ends[1], at, MSG_CMSG_CLOEXEC | MSG_DONTWAIT);

	if (result < 0)
		return result;
	if (!task_read(task, &parcel, at, sizeof(parcel)))
		return -errno;
	if (!(parcel.message.msg_flags & MSG_CTRUNC)) {
		memcpy(fds, CMSG_DATA(header), count * sizeof(int));
		return 0;
	}
	for (size_t i = 0;
	     i < count && CMSG_LEN((i + 1) * sizeof(int)) <=
				  smaller(header->cmsg_len, parcel.message.msg_controllen);
	     i++)
		TASK_CALL(task, SYS_close, (u64)((int *)CMSG_DATA(header))[i]);
	return -EMFILE;
}

/* Sorted, as the kernel hands numbers out. Neighbours go in one call, since each call is a stop. */
void task_close_fds(struct task *task, const int fds[], unsigned count)
{
	for (unsigned first = 0, last; first < count; first = last + 1) {
		for (last = first; last + 1 < count && fds[last + 1] == fds[last] + 1;)
			last++;
		TASK_CALL(task, SYS_close_range, (u64)fds[first], (u64)fds[last]);
	}
}

/*
 * Through a socket pair that exists only meanwhile: no path reaches the monitor's descriptors after
 * a chroot or a change of user. Replaces each by the task's number for it.
 */
static s64 pass_fds(struct task *task, int fds[], unsigned count)
{
	int ends[2];
	s64 result = TASK_CALL(task, SYS_socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0,
			       tasks.setup.window + WINDOW_PARCEL);

	if (result < 0)
		return result;
	if (!task_read(task, ends, tasks.setup.window + WINDOW_PARCEL, sizeof(ends)))
		return -errno;
	result = post(task, ends, fds, count);
	task_close_fds(task, ends, 2);
	return result;
}

/* A server whose clients have filled its table must still be able to fork. */
s64 task_give_fds(struct task *task, int fds[], unsigned count)
{
	s64 result = pass_fds(task, fds, count);
	struct rlimit limit;

	if (result != -EMFILE || !limit_lift(task, RLIMIT_NOFILE, &limit))
		return result;
	result = pass_fds(task, fds, count);
	limit_restore(task, RLIMIT_NOFILE, &limit);
	return result;
}

s64 task_give_fd(struct task *task, int fd)
{
	s64 result = task_give_fds(task, &fd, 1);

	return result < 0 ? result : fd;
}

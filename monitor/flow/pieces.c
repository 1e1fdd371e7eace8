/*
 * A pipe, a terminal or a stream socket may take only the start of a long output, and the program
 * then passes all the rest again. Comparing all of it each time would take quadratic time. So such
 * output is shown to the followers and written a piece at a time, until one is not taken whole.
 */
#include <errno.h>
#include <fcntl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "base/cleanup.h"
#include "engine/arguments.h"
#include "engine/offer.h"
#include "monitor/flow/internal.h"
#include "monitor/tasks/files.h"

#define FIRST_PIECE (32 * KIB)
#define PLAIN_SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)

static u32 send_flags(const struct call *call)
{
	return call->row->hook == HOOK_SEND
		       ? (u32)argument(call, call->decoded.row == ROW_sendto ? 3 : 2)
		       : 0;
}

/* The kernel refuses a buffer that runs out of the address space before it takes any of it. */
static bool ends_in_memory(struct task *task, u64 start, u64 size)
{
	u8 last;

	return !size || (size < TRANSFER_MAX && task_read(task, &last, start + size - 1, 1));
}

/* Whether the call passes nothing but its bytes, so that plain writes can stand in for it. */
static bool is_plain(struct task *task)
{
	struct call *call = &task->call;
	struct msghdr message = { .msg_iov = (struct iovec *)argument(call, 1),
				  .msg_iovlen = (u32)argument(call, 2) };
	u16 row = call->decoded.row;
	struct iovec vector;

	if (send_flags(call) & ~(u32)PLAIN_SEND_FLAGS)
		return false;
	if (row == ROW_write || (row == ROW_sendto && !argument(call, 4)))
		return ends_in_memory(task, argument(call, 1), argument(call, 2));
	if (row != ROW_writev &&
	    !(row == ROW_sendmsg && argument_message(call, argument(call, 1), 0, &message)))
		return false;
	for (u64 i = 0; i < message.msg_iovlen; i++)
		if (!argument_vector(call, (u64)message.msg_iov, i, &vector) ||
		    !ends_in_memory(task, (u64)vector.iov_base, vector.iov_len))
			return false;
	return !message.msg_name && !message.msg_controllen;
}

/* Not if the call can block while other threads run: it takes all, and must see it as it is now. */
static bool takes_pieces(const struct task *task, struct stat *status)
{
	AUTO_CLOSE int fd = task_take_fd(task, argument(&task->call, 0));
	int type = 0;

	if (fstat(fd, status) ||
	    (task->seat.control->tasks > 1 && !(fcntl(fd, F_GETFL) & O_NONBLOCK) &&
	     !(send_flags(&task->call) & MSG_DONTWAIT)))
		return false;
	getsockopt(fd, SOL_SOCKET, SO_TYPE, &type, &(socklen_t){ sizeof(type) });
	return type == SOCK_STREAM ||
	       (task->call.row->hook != HOOK_SEND && (S_ISFIFO(status->st_mode) || isatty(fd)));
}

/* Another thread may have closed the descriptor, and its number may be another client's by now. */
static bool is_still(const struct task *task, const struct stat *first)
{
	struct stat now;

	return task->seat.control->tasks == 1 ||
	       (takes_pieces(task, &now) && now.st_dev == first->st_dev &&
		now.st_ino == first->st_ino);
}

bool pieces_write(struct task *task, piece_shower *show)
{
	struct call *call = &task->call;
	u64 done = 0, total = smaller(call->bulk, TRANSFER_MAX), size, piece;
	struct stat file;
	u8 *space;

	if (total <= OFFER_DATA_MAX || !offer_has_data(call) || !is_plain(task) ||
	    !takes_pieces(task, &file) || !(space = stage_space(task, OFFER_DATA_MAX, &piece)))
		return false;
	call->number = S_ISSOCK(file.st_mode) ? SYS_sendto : SYS_write;
	call->passage.keeps_lock = true;
	do {
		size = show(task, space, done, smaller(larger(done, FIRST_PIECE), total - done));
		/* A socket that has taken some of a call's bytes raises no SIGPIPE for the rest. */
		u64 flags = send_flags(call) | (done ? MSG_NOSIGNAL : 0);

		memcpy(call->registers, (u64[CALL_ARGS]){ argument(call, 0), piece, size, flags },
		       sizeof(call->registers));
		call->result = -EFAULT;
		if (size)
			lead_execute(call);
		done += call->result > 0 ? (u64)call->result : 0;
	} while (call->result == (s64)size && done < total && is_still(task, &file));
	if (done)
		call->result = (s64)done;
	return true;
}

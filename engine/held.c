/*
 * Held output. A small write to a socket is recorded as done and put in a queue; when the program
 * is about to wait, the followers confirm all that they have been sent, and the queue is sent. So
 * an event loop pays one round trip for each pass. All other output is made in lockstep.
 */
#include <errno.h>
#include <linux/sock_diag.h>
#include <poll.h>
#include <sys/socket.h>
#include <sys/syscall.h>

#include "engine/host.h"

#define WRITE_MAX (64 * KIB)
#define WRITES_MAX 256
#define BYTES_MAX MIB

/* A program that polls without ever waiting must still get its output sent. */
#define CALLS_MAX 1024

/* What the kernel may charge a socket for a write, beside twice its bytes. */
#define WRITE_OVERHEAD (2 * KIB)

struct held_write {
	s32 fd;
	u32 flags, offset, size;
};

struct held_totals {
	u32 count, used, calls;
};

/* In the process's private part of the window. */
struct held {
	struct held_totals queue;
	u32 option[SK_MEMINFO_VARS];
	socklen_t option_size;
	struct pollfd writable;
	struct timespec patience;
	struct held_write writes[WRITES_MAX];
	u8 bytes[BYTES_MAX];
};

_Static_assert(WINDOW_HELD + sizeof(struct held) <= WINDOW_PRIVATE + WINDOW_PRIVATE_SIZE,
	       "the queue fits the private part");

#define AT(call, member) ((call)->seat->window + WINDOW_HELD + offsetof(struct held, member))

static struct held_totals queue_of(struct call *call)
{
	struct held_totals queue = { 0 };

	if (!call->seat->slot->borrowed)
		host_read(call, &queue, AT(call, queue), sizeof(queue));
	queue.count = (u32)smaller(queue.count, WRITES_MAX);
	return queue;
}

static struct held_write write_at(struct call *call, u32 index)
{
	struct held_write write = { 0 };

	host_read(call, &write, AT(call, writes) + index * sizeof(write), sizeof(write));
	return write;
}

/* What the kernel will charge for the writes that are queued for argument 0. */
static u64 queued_for(struct call *call, const struct held_totals *queue)
{
	u64 charge = 0;

	for (u32 i = 0; i < queue->count; i++) {
		struct held_write write = write_at(call, i);

		charge +=
			write.fd == (s32)argument(call, 0) ? 2UL * write.size + WRITE_OVERHEAD : 0;
	}
	return charge;
}

static bool get_option(struct call *call, u64 fd, u32 name, u32 *value, socklen_t size)
{
	return host_write(call, AT(call, option_size), &size, sizeof(size)) &&
	       !host_own_call(call, SYS_getsockopt,
			      (u64[CALL_ARGS]){ fd, SOL_SOCKET, name, AT(call, option),
						AT(call, option_size) }) &&
	       host_read(call, value, AT(call, option), size);
}

/* So that a client that does not read never makes the program wait. */
static bool socket_has_room(struct call *call, u64 charge)
{
	u32 memory[SK_MEMINFO_VARS];

	return get_option(call, argument(call, 0), SO_MEMINFO, memory, sizeof(memory)) &&
	       larger(memory[SK_MEMINFO_WMEM_QUEUED], memory[SK_MEMINFO_WMEM_ALLOC]) + charge <=
		       memory[SK_MEMINFO_SNDBUF];
}

static u32 send_flags(const struct call *call)
{
	return call->decoded.row == ROW_sendto ? (u32)argument(call, 3) : 0;
}

bool held_applies(const struct call *call)
{
	return call->seat->plan->held && !(call->flags & RECORD_UNCHECKED) &&
	       (data_is_compared(call) || call->row->flags & ROW_COPIES);
}

/* Whether the call can be queued rather than made in lockstep. */
bool held_can_queue(struct call *call)
{
	const struct plan *plan = call->seat->plan;
	struct held_totals queue = queue_of(call);
	bool is_plain = call->row->hook == HOOK_WRITE ||
			(call->decoded.row == ROW_sendto && !argument(call, 4) &&
			 !(send_flags(call) & ~(u32)(MSG_NOSIGNAL | MSG_MORE | MSG_DONTWAIT)));

	return is_plain && plan->can_queue && !call->seat->slot->borrowed &&
	       (call->file.flags & (FILE_SOCKET | FILE_FAILED)) == FILE_SOCKET && call->bulk &&
	       call->bulk <= WRITE_MAX && queue.count < WRITES_MAX &&
	       queue.used + call->bulk <= BYTES_MAX &&
	       socket_has_room(call, queued_for(call, &queue) + 2 * call->bulk + WRITE_OVERHEAD);
}

s64 held_queue(struct call *call)
{
	struct held_totals queue = queue_of(call);

	call->result = (s64)call->bulk;
	struct data data = data_taken(call);
	struct held_write write = { (s32)argument(call, 0), send_flags(call), queue.used,
				    (u32)data.size };

	if (!data.size)
		return -EFAULT;
	host_write(call, AT(call, bytes) + queue.used, data.bytes, data.size);
	host_write(call, AT(call, writes) + queue.count++ * sizeof(write), &write, sizeof(write));
	queue.used += write.size;
	host_write(call, AT(call, queue), &queue, sizeof(queue));
	return (s64)data.size;
}

static bool await_writable(struct call *call, s32 fd)
{
	struct pollfd writable = { .fd = fd, .events = POLLOUT };
	u32 timeout_ms = call->seat->plan->timeout_ms;
	struct timespec patience = { timeout_ms / 1000, timeout_ms % 1000 * 1000000L };

	host_write(call, AT(call, writable), &writable, sizeof(writable));
	host_write(call, AT(call, patience), &patience, sizeof(patience));
	return host_own_call(call, SYS_ppoll,
			     (u64[CALL_ARGS]){ AT(call, writable), 1, AT(call, patience) }) != 0;
}

/* After any other error, the kernel itself takes no more of a stream. */
static bool leaves_gap(struct call *call, s32 fd, s64 error)
{
	u32 type;

	return error == -EAGAIN ||
	       ((error == -ENOBUFS || error == -ENOMEM) &&
		get_option(call, (u64)fd, SO_TYPE, &type, sizeof(type)) && type != SOCK_DGRAM);
}

/* Nothing may follow a gap, and the descriptor's next write is left to the kernel to refuse. */
static void give_up(struct call *call, s32 fd, s64 error)
{
	struct file file = file_get(call, (u64)fd);

	if (leaves_gap(call, fd, error))
		host_own_call(call, SYS_shutdown, (u64[CALL_ARGS]){ (u64)fd, SHUT_WR });
	file.flags |= FILE_FAILED;
	file_set(call, (u64)fd, &file);
}

static void send_whole(struct call *call, struct held_write write)
{
	for (u64 done = 0; done < write.size;) {
		s64 sent = host_own_call(
			call, SYS_sendto,
			(u64[CALL_ARGS]){ (u64)write.fd, AT(call, bytes) + write.offset + done,
					  write.size - done,
					  write.flags | MSG_DONTWAIT | MSG_NOSIGNAL });

		if (sent > 0) {
			done += (u64)sent;
		} else if (sent != -EAGAIN || !await_writable(call, write.fd)) {
			give_up(call, write.fd, sent);
			return;
		}
	}
}

/* The followers have confirmed all that is in the queue. */
void held_send(struct call *call)
{
	struct held_totals queue =
		call->seat->plan->held ? queue_of(call) : (struct held_totals){ 0 };

	for (u32 i = 0; i < queue.count; i++)
		send_whole(call, write_at(call, i));
	if (queue.count)
		host_write(call, AT(call, queue), &(struct held_totals){ 0 }, sizeof(queue));
}

/* It neither waits for an answer, nor does anything that the queued bytes must come before. */
static bool can_overtake(struct call *call, const struct held_totals *queue)
{
	const struct row *row = call->row;

	if (row->flags & ROW_BLOCKS)
		return call_is_quick(call) && !(row->flags & ROW_COPIES);
	/* A shutdown acts on the socket, whichever of its descriptors the bytes are queued for. */
	if (row->hook >= HOOK_FIRST_MONITOR || call->decoded.row == ROW_shutdown)
		return false;
	return row->args[0].kind != ARG_FD || !queued_for(call, queue);
}

/* Before an asynchronous call that is not itself queued. */
void held_before(struct call *call)
{
	struct held_totals queue = queue_of(call);

	if (!queue.count)
		return;
	if (++queue.calls < CALLS_MAX && can_overtake(call, &queue)) {
		host_write(call, AT(call, queue), &queue, sizeof(queue));
		return;
	}
	stream_confirm(call);
	held_send(call);
}

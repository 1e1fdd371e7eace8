/*
 * Held output, as the leader makes it. A write whose result is certain is put in the queue and
 * recorded as done, and the program goes on. The monitor sends it once the followers have produced
 * it too. All other output is made in lockstep, and so gets the kernel's own answer.
 */
#include <linux/sock_diag.h>
#include <linux/tcp.h>
#include <netinet/in.h>
#include <sys/syscall.h>

#include "base/order.h"
#include "engine/arguments.h"
#include "engine/host.h"
#include "engine/offer.h"
#include "engine/voucher.h"

/* What the kernel may charge a socket for a write, beside twice its bytes. */
#define WRITE_OVERHEAD (2 * KIB)

/* In a long pass of an event loop, the followers start on the first answers before its end. */
#define WRITES_PER_PROMPT 16

#define PLAIN_SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)
#define STATE_ESTABLISHED 1
#define NOT_TCP UINT64_MAX

static struct held_queue *queue_of(const struct call *call)
{
	return held_queue_of(call->seat->control);
}

static struct held_write *write_at(struct held_queue *queue, u64 index)
{
	return &queue->writes[index % HELD_WRITES_MAX];
}

/* Whether the call passes nothing but bytes, so that a send() can stand in for it. */
static bool is_plain(struct call *call)
{
	struct msghdr message;

	if (voucher_terms(call, 0).flags & ~(u32)PLAIN_SEND_FLAGS)
		return false;
	if (call->decoded.row == ROW_sendmsg)
		return argument_message(call, argument(call, 1), 0, &message) &&
		       !message.msg_name && !message.msg_controllen;
	return call->row->hook == HOOK_WRITE ||
	       (call->decoded.row == ROW_sendto && !argument(call, 4));
}

/* Of the socket that is argument 0. */
static bool get_option(struct call *call, u32 level, u32 name, void *value, u32 size)
{
	struct held_queue *queue = queue_of(call);
	u64 at = call->seat->window + WINDOW_QUEUE;

	queue->option_size = size;
	if (host_own_call(call, SYS_getsockopt,
			  (u64[CALL_ARGS]){ argument(call, 0), level, name,
					    at + offsetof(struct held_queue, option),
					    at + offsetof(struct held_queue, option_size) }))
		return false;
	memcpy(value, queue->option, size);
	return queue->option_size == size;
}

/*
 * Its cookie, which the file map then keeps, or NOT_TCP. Only TCP leaves it open whether a peer has
 * gone. A Unix socket says so at once, and a datagram can fail for its size or for an earlier one.
 */
static u64 socket_of(struct call *call)
{
	u32 protocol;

	if (call->file.offset)
		return call->file.offset;
	if (!get_option(call, SOL_SOCKET, SO_PROTOCOL, &protocol, sizeof(protocol)) ||
	    protocol != IPPROTO_TCP ||
	    !get_option(call, SOL_SOCKET, SO_COOKIE, &call->file.offset, sizeof(u64)))
		call->file.offset = NOT_TCP;
	file_set(call, argument(call, 0), &call->file);
	return call->file.offset;
}

/* What a socket has yet to be given. */
struct backlog {
	u64 writes, bytes;
};

static struct backlog backlog_of(struct held_queue *queue, u64 first, u64 count, u64 socket)
{
	struct backlog backlog = { 0 };

	for (u64 i = 0; i < count; i++) {
		const struct held_write *write = write_at(queue, first + i);

		backlog.writes += write->socket == socket;
		backlog.bytes += write->socket == socket ? write->terms.size : 0;
	}
	return backlog;
}

/*
 * Whether the kernel would take all of that now, even if the peer read nothing. It stops at a full
 * buffer and at too many unsent bytes. Once either end has shut down, a write may fail.
 */
static bool is_certain(struct call *call, struct backlog backlog)
{
	const u32 info_size = offsetof(struct tcp_info, tcpi_notsent_bytes) + sizeof(u32);
	u32 memory[SK_MEMINFO_WMEM_QUEUED + 1], unsent_max;
	struct tcp_info info;

	_Static_assert(offsetof(struct tcp_info, tcpi_min_rtt) <= sizeof(queue_of(call)->option),
		       "the queue has room for that much");
	return get_option(call, IPPROTO_TCP, TCP_INFO, &info, info_size) &&
	       info.tcpi_state == STATE_ESTABLISHED &&
	       get_option(call, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_max, sizeof(unsent_max)) &&
	       info.tcpi_notsent_bytes + backlog.bytes <=
		       (unsent_max ?: call->seat->plan->unsent_max) &&
	       get_option(call, SOL_SOCKET, SO_MEMINFO, memory, sizeof(memory)) &&
	       memory[SK_MEMINFO_WMEM_QUEUED] + 2 * backlog.bytes +
			       backlog.writes * WRITE_OVERHEAD <=
		       memory[SK_MEMINFO_SNDBUF];
}

/* Where that many bytes fit behind those of the pending writes, going round; or -1. */
static s64 find_room(struct held_queue *queue, u64 first, u64 count, u64 size)
{
	if (!count)
		return 0;
	const struct held_write *last = write_at(queue, first + count - 1);
	u64 start = smaller(write_at(queue, first)->offset, HELD_BYTES_MAX);
	u64 end = smaller(last->offset + last->terms.size, HELD_BYTES_MAX);

	if (end > start && size <= HELD_BYTES_MAX - end)
		return (s64)end;
	end = end > start ? 0 : end;
	return size <= start - end ? (s64)end : -1;
}

static bool may_be_queued(struct call *call)
{
	return call->seat->plan->can_queue && !call->seat->slot->borrowed &&
	       call->file.flags & FILE_SOCKET && !(call->flags & RECORD_UNCHECKED) && call->bulk &&
	       call->bulk <= HELD_WRITE_MAX && is_plain(call) && socket_of(call) != NOT_TCP;
}

/* If so, the write stands ready at the end of the queue. */
bool held_can_queue(struct call *call)
{
	struct held_queue *queue = queue_of(call);

	if (!may_be_queued(call))
		return false;
	/* Read before the kernel is asked, so that a write that is being sent counts at least once.
	 */
	u64 first = load_acquire(&queue->sent), count = load_acquire(&queue->queued) - first;
	s64 offset = count < HELD_WRITES_MAX ? find_room(queue, first, count, call->bulk) : -1;

	if (offset < 0)
		return false;
	*write_at(queue, first + count) = (struct held_write){
		.terms = voucher_terms(call, call->bulk),
		.socket = socket_of(call),
		.offset = (u64)offset,
	};
	return is_certain(call, backlog_of(queue, first, count + 1, socket_of(call))) &&
	       data_part(call, queue->bytes + offset, 0, call->bulk).size == call->bulk;
}

/* Its record is the stream's next. */
s64 held_queue(struct call *call)
{
	struct cursors *cursors = &call->seat->control->cursors;
	struct held_queue *queue = queue_of(call);

	write_at(queue, queue->queued)->position = cursors->head;
	store_release(&queue->queued, queue->queued + 1);
	store_release(&cursors->held_end, cursors->head + 1);
	return (s64)call->bulk;
}

static bool has_pending(const struct call *call)
{
	struct held_queue *queue = queue_of(call);

	return call->seat->plan->can_queue && queue->queued != load_acquire(&queue->sent);
}

/* Otherwise the connectors' timers see to it, within some milliseconds. */
void held_prompt(struct call *call)
{
	struct held_queue *queue = queue_of(call);

	if (!has_pending(call) || queue->prompted == queue->queued)
		return;
	queue->prompted = queue->queued;
	/* The monitor then looks at the queue even if what is in it got there by a stray write. */
	store_release(&call->seat->control->cursors.held_end,
		      call->seat->control->cursors.head + 1);
	stream_prompt(call);
}

/* Returns once the monitor has sent all that is queued. */
void held_send(struct call *call)
{
	struct held_queue *queue = queue_of(call);

	if (!has_pending(call))
		return;
	held_prompt(call);
	for (u64 sent; (sent = load_acquire(&queue->sent)) != queue->queued;)
		if (!stream_await_cursor(call, &queue->sent, sent))
			return;
}

/* Its answer can say that a socket has nothing left to send. */
static bool shows_backlog(u16 row)
{
	return row == ROW_ioctl_TIOCOUTQ || row == ROW_ioctl_SIOCOUTQNSD ||
	       (row > ROW_getsockopt && row < ROW_setsockopt);
}

/*
 * It only looks, waits or takes input. Any other call might act on a socket that has bytes queued,
 * through whichever descriptor, or tell another process that those have been written.
 */
static bool can_overtake(struct call *call)
{
	const struct row *row = call->row;

	if (row->hook == HOOK_CLOSE)
		return file_get(call, argument(call, 0)).flags & FILE_LOCAL;
	if (row->level == LEVEL_BASE || row->level == LEVEL_NONSOCKET_RO ||
	    row->level == LEVEL_SOCKET_RO)
		return !shows_backlog(call->decoded.row);
	return row->hook == HOOK_EPOLL_CTL || row->hook == HOOK_ACCEPT || row->hook == HOOK_OPEN ||
	       row->hook == HOOK_SET_BLOCKING;
}

/* Before an asynchronous call that is not itself queued. */
void held_before(struct call *call)
{
	struct held_queue *queue = queue_of(call);

	if (!has_pending(call))
		return;
	if (!can_overtake(call))
		held_send(call);
	else if ((call->row->flags & ROW_BLOCKS && !call_is_quick(call)) ||
		 queue->queued - queue->prompted >= WRITES_PER_PROMPT)
		held_prompt(call);
}

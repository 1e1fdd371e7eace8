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

/*
 * In a long pass of an event loop, the followers start on the first answers before its end. Each
 * prompt wakes several processes, so there are fewer while the followers have work in hand.
 */
#define WRITES_PER_FIRST_PROMPT 4
#define WRITES_PER_PROMPT 16

#define PLAIN_SEND_FLAGS (MSG_DONTWAIT | MSG_NOSIGNAL | MSG_MORE)
#define STATE_ESTABLISHED 1

static struct held_queue *queue_of(const struct call *call)
{
	return held_queue_of(call->seat->control);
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
 * Only TCP leaves it open whether a peer has gone. A Unix socket says so at once, and a datagram
 * can fail for its size or for an earlier one. Once either end has shut down, a write may fail.
 */
static bool is_established(struct call *call, struct tcp_info *info)
{
	const u32 size = offsetof(struct tcp_info, tcpi_notsent_bytes) + sizeof(u32);
	u32 protocol;

	_Static_assert(offsetof(struct tcp_info, tcpi_min_rtt) <= sizeof(queue_of(call)->option),
		       "the queue has room for that much");
	return get_option(call, SOL_SOCKET, SO_PROTOCOL, &protocol, sizeof(protocol)) &&
	       protocol == IPPROTO_TCP && get_option(call, IPPROTO_TCP, TCP_INFO, info, size) &&
	       info->tcpi_state == STATE_ESTABLISHED;
}

/* As struct held_write names it. */
static bool name_socket(struct call *call, u64 *socket)
{
	*socket = HELD_SOLE | (u32)argument(call, 0);
	return socket_is_sole(call) ||
	       get_option(call, SOL_SOCKET, SO_COOKIE, socket, sizeof(*socket));
}

/* The writes that the monitor has yet to send. */
struct pending {
	struct held_queue *queue;
	u64 first, count;
};

static struct pending pending_of(const struct call *call)
{
	struct held_queue *queue = queue_of(call);
	u64 first = load_acquire(&queue->sent);

	return (struct pending){ queue, first,
				 smaller(load_acquire(&queue->queued) - first, HELD_WRITES_MAX) };
}

static struct held_write *pending_at(struct pending pending, u64 index)
{
	return &pending.queue->writes[(pending.first + index) % HELD_WRITES_MAX];
}

/* What is pending for one socket. */
struct backlog {
	u64 writes, bytes;
	bool ends;
};

static struct backlog backlog_of(struct pending pending, u64 socket)
{
	struct backlog backlog = { 0 };

	for (u64 i = 0; i < pending.count; i++) {
		const struct held_write *write = pending_at(pending, i);

		if (write->socket != socket)
			continue;
		backlog.writes++;
		backlog.bytes += write->terms.size;
		backlog.ends |= held_is_shutdown(&write->terms);
	}
	return backlog;
}

/*
 * Whether the kernel would take the backlog and then this write whole, even if the peer read
 * nothing. It stops at a full buffer and at too many unsent bytes.
 */
static bool socket_has_room(struct call *call, struct backlog backlog, u64 unsent)
{
	u64 bytes = backlog.bytes + call->bulk;
	u64 charge = 2 * bytes + (backlog.writes + 1) * WRITE_OVERHEAD;
	u32 memory[SK_MEMINFO_WMEM_QUEUED + 1], unsent_max;

	return get_option(call, IPPROTO_TCP, TCP_NOTSENT_LOWAT, &unsent_max, sizeof(unsent_max)) &&
	       unsent + bytes <= (unsent_max ?: call->seat->plan->unsent_max) &&
	       get_option(call, SOL_SOCKET, SO_MEMINFO, memory, sizeof(memory)) &&
	       memory[SK_MEMINFO_WMEM_QUEUED] + charge <= memory[SK_MEMINFO_SNDBUF];
}

/* Where that many bytes fit behind those of the pending writes, going round; or -1. */
static s64 find_room(struct pending pending, u64 size)
{
	if (!pending.count)
		return 0;
	const struct held_write *last = pending_at(pending, pending.count - 1);
	u64 start = smaller(pending_at(pending, 0)->offset, HELD_BYTES_MAX);
	u64 end = smaller(last->offset + last->terms.size, HELD_BYTES_MAX);

	if (pending.count == HELD_WRITES_MAX)
		return -1;
	if (end >= start && size <= HELD_BYTES_MAX - end)
		return (s64)end;
	end = end >= start ? 0 : end;
	/* A byte stays free, or a full queue would look like one that holds only shutdowns. */
	return size < start - end ? (s64)end : -1;
}

/* If the call's result is certain, puts it at the end of the queue, where it does not count yet. */
static bool prepare(struct call *call)
{
	/* Read before the kernel is asked, so that a write that is being sent counts at least once.
	 */
	struct pending pending = pending_of(call);
	s64 offset = find_room(pending, call->bulk);
	struct tcp_info info;
	u64 socket;

	if (offset < 0 || call->seat->slot->borrowed || !is_established(call, &info) ||
	    !name_socket(call, &socket))
		return false;
	struct backlog backlog = backlog_of(pending, socket);

	*pending_at(pending, pending.count) = (struct held_write){
		.terms = voucher_terms(call, call->bulk), .socket = socket, .offset = (u64)offset
	};
	if (backlog.ends || !call->bulk)
		return !backlog.ends;
	return socket_has_room(call, backlog, info.tcpi_notsent_bytes) &&
	       data_part(call, pending.queue->bytes + offset, 0, call->bulk).size == call->bulk;
}

bool held_can_queue(struct call *call)
{
	return call->seat->plan->can_queue && call->file.flags & FILE_SOCKET &&
	       !(call->flags & RECORD_UNCHECKED) && call->bulk && call->bulk <= HELD_WRITE_MAX &&
	       is_plain(call) && prepare(call);
}

/* Its record is the stream's next. */
s64 held_queue(struct call *call)
{
	struct cursors *cursors = &call->seat->control->cursors;
	struct held_queue *queue = queue_of(call);

	queue->writes[queue->queued % HELD_WRITES_MAX].position = cursors->head;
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

/* It only looks, waits or takes input, so nobody can tell whether queued bytes came before it. */
static bool is_passive(const struct call *call)
{
	const struct row *row = call->row;

	if (row->level == LEVEL_BASE || row->level == LEVEL_NONSOCKET_RO ||
	    row->level == LEVEL_SOCKET_RO)
		return !shows_backlog(call->decoded.row);
	return row->hook == HOOK_EPOLL_CTL || row->hook == HOOK_ACCEPT || row->hook == HOOK_OPEN ||
	       row->hook == HOOK_SET_BLOCKING;
}

/*
 * Whether it acts on one descriptor, which has nothing pending. That is enough only if no pending
 * write's socket has another descriptor: this might be one, or the call might tell another process
 * that has one to write in its turn.
 */
static bool is_elsewhere(const struct call *call)
{
	struct pending pending = pending_of(call);
	u16 row = call->decoded.row;

	if (call->row->hook != HOOK_CLOSE && call->row->hook != HOOK_SET_OPTION &&
	    row != ROW_shutdown && !shows_backlog(row))
		return false;
	for (u64 i = 0; i < pending.count; i++) {
		const struct held_write *write = pending_at(pending, i);

		if (!(write->socket & HELD_SOLE) || write->terms.fd == (s32)argument(call, 0))
			return false;
	}
	return true;
}

/* A server that ends each connection after its answer would otherwise wait every time. */
static bool ends_output(const struct call *call)
{
	return call->decoded.row == ROW_shutdown && (s32)argument(call, 1) == SHUT_WR;
}

/* Before an asynchronous call that is not a queued write. */
void held_before(struct call *call)
{
	struct held_queue *queue = queue_of(call);

	if (!has_pending(call))
		return;
	if (is_passive(call) || is_elsewhere(call)) {
		u64 enough = queue->prompted > load_acquire(&queue->sent) ? WRITES_PER_PROMPT
									  : WRITES_PER_FIRST_PROMPT;

		if ((call->row->flags & ROW_BLOCKS && !call_is_quick(call)) ||
		    queue->queued - queue->prompted >= enough)
			held_prompt(call);
	} else if (ends_output(call) && prepare(call)) {
		call->flags |= RECORD_QUEUED;
	} else {
		held_send(call);
	}
}

/*
 * The leader can write all of its queue, so each write is first copied out of it. The copy is sent
 * only if every follower's voucher covers it. For that the monitor borrows the program's socket,
 * and it gives that back before it reports the write as sent. The program closes nothing until
 * then, so the borrowed descriptor never delays a FIN or keeps an epoll entry alive.
 */
#include "monitor/flow/release.h"

#include <errno.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <search.h>
#include <stdlib.h>
#include <sys/pidfd.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/compare.h"
#include "base/order.h"
#include "engine/host.h"
#include "engine/voucher.h"
#include "monitor/tasks/failure.h"
#include "monitor/tasks/files.h"

#define RETRY_SECONDS 0.001

struct write_copy {
	struct held_terms terms;
	u64 position, voucher;
	u32 done;
	bool confirmed, dropped;
	STAILQ_ENTRY(write_copy) link;
	u8 bytes[];
};

/* The monitor's own account of a group's queue. */
struct dispatch {
	u32 stream;
	struct group *group;
	u64 taken, sent;
	u64 voucher; /* Of all that has been taken. */
	STAILQ_HEAD(, write_copy) copies;
	ev_timer retry;
	double refused_at; /* When the kernel first had no room for the first copy, or 0. */
};

_Static_assert(offsetof(struct dispatch, stream) == 0, "a stream serves as a key");

static struct {
	struct ev_loop *loop;
	u64 key;
	double patience;
	bool allows_shutdown;
	void *dispatches;
	pid_t lender; /* The process whose socket was borrowed last, and a handle on it. */
	int pidfd;
} release = { .pidfd = -1 };

/* Whether a later try may do better. After any other error the connection is gone. */
static bool is_shortage(int error)
{
	return error == EAGAIN || error == ENOBUFS || error == ENOMEM || error == EMFILE ||
	       error == ENFILE;
}

/*
 * Only TCP answers this. On another socket, the monitor's privileges would go with the bytes. A
 * send on a connection that has been reset would take the error that the program is due to get.
 */
static bool is_open_connection(int fd)
{
	u8 state;

	return !getsockopt(fd, IPPROTO_TCP, TCP_INFO, &state, &(socklen_t){ sizeof(state) }) &&
	       state != TCP_CLOSE;
}

/* Returns 0 once the copy needs no more tries, or else the error. */
static int send_rest(int fd, struct write_copy *copy)
{
	int flags = (int)(copy->terms.flags & MSG_MORE) | MSG_DONTWAIT | MSG_NOSIGNAL;

	if (held_is_shutdown(&copy->terms) && is_open_connection(fd))
		shutdown(fd, SHUT_WR);
	while (copy->done < copy->terms.size && is_open_connection(fd)) {
		ssize_t sent =
			send(fd, copy->bytes + copy->done, copy->terms.size - copy->done, flags);

		if (sent < 0)
			return is_shortage(errno) ? errno : 0;
		copy->done += (u32)sent;
	}
	return 0;
}

static bool has_waited_enough(struct dispatch *dispatch)
{
	if (dispatch->refused_at <= 0)
		dispatch->refused_at = ev_now(release.loop);
	return ev_now(release.loop) - dispatch->refused_at >= release.patience;
}

/* Nothing may follow a gap, and an orderly end would pass the stream off as complete. */
static void reset_connection(int fd, int error)
{
	if (!connect(fd, &(struct sockaddr){ .sa_family = AF_UNSPEC }, sizeof(struct sockaddr)))
		notice("a connection is reset, since its held output could not be sent: %s",
		       strerror(error));
}

/* The program would go on as if its output had been sent. */
static void raise_unreachable(struct task *task, int error)
{
	AUTO_FREE char *reason =
		text_format("cannot send the held output of process %d: %s; the monitor must be "
			    "allowed pidfd_getfd on it",
			    task->process->pid, strerror(error));
	struct failure failure = failure_own(task, 0, reason);

	failure_raise(&failure);
}

/* Opening a pidfd for each write would take half as long as sending it. */
static int borrow_socket(const struct task *task, s32 fd)
{
	if (release.lender != task->process->pid) {
		close(release.pidfd);
		release.lender = task->process->pid;
		release.pidfd = pidfd_open(release.lender, 0);
	}
	int copy = pidfd_getfd(release.pidfd, fd, 0);

	if (copy >= 0)
		return copy;
	/* The handle may be on an earlier process with that pid, or its main thread have exited. */
	release.lender = 0;
	return task_take_fd(task, (u64)fd);
}

/* False if it must be tried again. */
static bool deliver(struct dispatch *dispatch, struct write_copy *copy)
{
	struct task *task = dispatch->group->tasks[copy->terms.task % SLOT_COUNT];

	if (copy->dropped || !task || task->tracee.dead)
		return true;
	AUTO_CLOSE int fd = borrow_socket(task, copy->terms.fd);
	int error = fd < 0 ? errno : send_rest(fd, copy);

	if (is_shortage(error) && !has_waited_enough(dispatch))
		return false;
	if (error && fd >= 0)
		reset_connection(fd, error);
	else if (error && error != EBADF && error != ESRCH)
		raise_unreachable(task, error);
	return true;
}

static void remove_first(struct dispatch *dispatch)
{
	struct write_copy *copy = STAILQ_FIRST(&dispatch->copies);

	STAILQ_REMOVE_HEAD(&dispatch->copies, link);
	free(copy);
	dispatch->sent++;
	dispatch->refused_at = 0;
}

/* In the order in which they were written, whichever sockets they are for. */
static void send_confirmed(struct dispatch *dispatch)
{
	struct control *control = dispatch->group->control;
	struct write_copy *copy;

	while ((copy = STAILQ_FIRST(&dispatch->copies)) && copy->confirmed &&
	       deliver(dispatch, copy))
		remove_first(dispatch);
	if (copy && copy->confirmed)
		ev_timer_again(release.loop, &dispatch->retry);
	else
		ev_timer_stop(release.loop, &dispatch->retry);
	shared_swap(&held_queue_of(control)->sent, dispatch->sent);
	if (shared_swap(&control->cursors.waiting, 0)) {
		shared_add(&control->cursors.bell, 1);
		host_wake(&control->cursors.bell);
	}
}

static void on_retry(struct ev_loop *loop, ev_timer *timer, int events)
{
	(void)loop, (void)events;
	send_confirmed(timer->data);
}

static struct dispatch *dispatch_find(u32 stream)
{
	struct dispatch **found = tfind(&stream, &release.dispatches, compare_u32);

	return found ? *found : NULL;
}

static struct dispatch *dispatch_of(struct group *group)
{
	struct dispatch *dispatch = dispatch_find(group->stream);

	if (dispatch)
		return dispatch;
	dispatch = must(calloc(1, sizeof(*dispatch)));
	dispatch->stream = group->stream;
	dispatch->group = group;
	STAILQ_INIT(&dispatch->copies);
	ev_timer_init(&dispatch->retry, on_retry, 0, RETRY_SECONDS);
	dispatch->retry.data = dispatch;
	must(tsearch(dispatch, &release.dispatches, compare_u32));
	return dispatch;
}

/* A forged size or offset only gives bytes that no follower vouches for. */
static void take_one(struct dispatch *dispatch, struct held_write write, const u8 *bytes)
{
	u32 size = write.terms.size = (u32)smaller(write.terms.size, HELD_WRITE_MAX);
	struct write_copy *copy = must(malloc(sizeof(*copy) + size));

	*copy = (struct write_copy){ .terms = write.terms, .position = write.position };
	memcpy(copy->bytes, bytes + smaller(write.offset, HELD_BYTES_MAX - size), size);
	/* No follower vouches for a shutdown, so one passes only if the gate would allow it too. */
	if (!held_is_shutdown(&copy->terms) || !release.allows_shutdown)
		dispatch->voucher =
			voucher_next(dispatch->voucher, &copy->terms, copy->bytes, release.key);
	copy->voucher = dispatch->voucher;
	STAILQ_INSERT_TAIL(&dispatch->copies, copy, link);
	dispatch->taken++;
}

/* Copies the writes that have been recorded. A leader that is killed may never record its last. */
static void take_recorded(struct dispatch *dispatch)
{
	struct held_queue *queue = held_queue_of(dispatch->group->control);
	u64 end = smaller(load_acquire(&queue->queued), dispatch->sent + HELD_WRITES_MAX);
	u64 head = group_position(dispatch->group);

	while (dispatch->taken < end) {
		struct held_write write;

		memcpy(&write, &queue->writes[dispatch->taken % HELD_WRITES_MAX], sizeof(write));
		full_fence(); /* So that the compiler reads none of it from the queue again. */
		if (write.position == head)
			break;
		/* A forged one is found out at once, rather than waited for. */
		write.position = write.position < head ? write.position : 0;
		take_one(dispatch, write, queue->bytes);
	}
}

/* A follower may have gone further, and then its voucher is that of a later write. */
static bool is_vouched_for(const struct write_copy *copy, const struct confirmation *confirmation)
{
	for (unsigned peer = 0; peer < FOLLOWERS_MAX; peer++) {
		const struct write_copy *last = copy;

		if (!(confirmation->peers & 1U << peer))
			continue;
		while (last && last->voucher != confirmation->vouchers[peer])
			last = STAILQ_NEXT(last, link);
		if (!last)
			return false;
	}
	return true;
}

/* Marks the copies whose records the followers have passed. False if they are not what those had.
 */
static bool confirm(struct dispatch *dispatch, const struct confirmation *confirmation)
{
	struct write_copy *copy, *last = NULL;

	STAILQ_FOREACH(copy, &dispatch->copies, link)
	if (!copy->confirmed && copy->position < confirmation->position)
		last = copy;
	bool genuine = !last || is_vouched_for(last, confirmation);

	for (copy = STAILQ_FIRST(&dispatch->copies); last && !last->confirmed;
	     copy = STAILQ_NEXT(copy, link)) {
		copy->dropped |= !genuine && !copy->confirmed;
		copy->confirmed = true;
	}
	return genuine;
}

/* For the report. Nothing in the queue can be believed. */
static struct task *any_task(const struct group *group)
{
	struct task *task = group_holder(group);

	for (u32 slot = 0; slot < group->slots_used && !task; slot++)
		task = group->tasks[slot];
	return task;
}

static void on_confirmation(u32 stream, const struct confirmation *confirmation)
{
	struct group *group = group_find(stream);

	if (!group)
		return;
	struct dispatch *dispatch = dispatch_of(group);

	take_recorded(dispatch);
	bool genuine = confirm(dispatch, confirmation);

	send_confirmed(dispatch);
	/* A follower passes over the rest of a stream whose process is killed for diverging. */
	if (genuine || group->casualty.killed)
		return;
	struct failure failure =
		failure_diverged(group, any_task(group), DMVX__DIVERGENCE__KIND__TAMPER,
				 "the leader queued output that a follower did not produce");

	failure_raise(&failure);
}

/* What a socket goes by if the program has not set TCP_NOTSENT_LOWAT. */
static u32 default_unsent_max(void)
{
	AUTO_FCLOSE FILE *setting = fopen("/proc/sys/net/ipv4/tcp_notsent_lowat", "re");
	char text[32];

	return setting && fgets(text, sizeof(text), setting) ? (u32)strtoul(text, NULL, 10)
							     : UINT32_MAX;
}

void release_start(struct plan *plan, struct ev_loop *loop, u64 key)
{
	release.loop = loop;
	release.key = key;
	release.allows_shutdown = plan->route[ROW_shutdown] == ROUTE_FAST;
	release.patience = plan->timeout_ms / 1000.0;
	if (plan->follower)
		plan->voucher_key = key;
	if (plan->follower || !plan->can_queue)
		return;
	plan->unsent_max = default_unsent_max();
	connector_tell_confirmations(peers_connector(), on_confirmation);
}

static bool has_pending(const struct group *group)
{
	const struct held_queue *queue = held_queue_of(group->control);

	return load_acquire(&queue->queued) != load_acquire(&queue->sent);
}

void release_before_death(struct task *task)
{
	struct group *group = task->process->group;
	double deadline = ev_time() + release.patience;

	if (!group || !task->seat.plan->can_queue || !has_pending(group))
		return;
	struct dispatch *dispatch = dispatch_of(group);

	take_recorded(dispatch);
	group_flush(group);
	for (u64 end = dispatch->taken;
	     dispatch->sent < end && !task->tracee.dead && ev_time() < deadline;)
		fiber_sleep(RETRY_SECONDS);
}

void release_after_death(struct task *holder)
{
	struct group *group = holder->process->group;
	struct write_copy *copy;

	if (!holder->seat.plan->can_queue || !has_pending(group))
		return;
	struct dispatch *dispatch = dispatch_of(group);

	take_recorded(dispatch);
	/* No follower will vouch for a write that was queued and not recorded. */
	store_release(&held_queue_of(group->control)->queued, dispatch->taken);
	/* Its slots and its descriptors' numbers may go to another process. */
	STAILQ_FOREACH(copy, &dispatch->copies, link)
	{
		const struct task *writer = group->tasks[copy->terms.task % SLOT_COUNT];

		copy->dropped |= writer && writer->process == holder->process;
	}
}

void release_forget(const struct group *group)
{
	struct dispatch *dispatch = dispatch_find(group->stream);

	if (!dispatch || dispatch->group != group)
		return;
	while (!STAILQ_EMPTY(&dispatch->copies))
		remove_first(dispatch);
	ev_timer_stop(release.loop, &dispatch->retry);
	tdelete(dispatch, &release.dispatches, compare_u32);
	free(dispatch);
}

/*
 * Only one call at a time may read a duct, and only one may write it. The holder of a side is
 * either about to finish, or is blocked because the channel is empty or full. A call that finds the
 * side locked must behave as it would in the kernel: block until the channel is ready, fail if it
 * may not block, and be interrupted by signals. So it waits in a ppoll.
 */
#include "monitor/flow/passage.h"

#include <errno.h>
#include <fcntl.h>
#include <math.h>
#include <poll.h>
#include <sys/ioctl.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <sys/uio.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/flow/departures.h"
#include "monitor/flow/internal.h"
#include "monitor/tasks/board.h"
#include "monitor/tasks/files.h"

#define FIRST_NAP_SECONDS 0.00005
#define NAP_SECONDS_MAX 0.005
#define GIVING_WAY_SECONDS 0.001

/*
 * A socket takes writes long before it polls as writable. So a writer looks at the lock this
 * often, and waits this long before it reports a full channel or has other writers hold back.
 */
#define WRITER_PATIENCE_SECONDS 0.02

/* What the call that waits would meet in the kernel. */
struct outlook {
	bool is_ready, may_block;
	double timeout; /* SO_RCVTIMEO or SO_SNDTIMEO. */
};

static struct task *holder_of(u32 side_number)
{
	FOR_EACH_TASK (task)
		if (!task->tracee.dead && task->process->group && group_seats(task) &&
		    task->seat.slot->duct_side == side_number)
			return task;
	return NULL;
}

enum recount {
	RECOUNT_DONE,
	RECOUNT_LATER, /* A call on the other side is moving bytes. */
	RECOUNT_IMPOSSIBLE,
};

static bool is_asleep(const struct task *holder)
{
	AUTO_FCLOSE FILE *file = tracee_open_proc(&holder->tracee, "stat");
	char line[512];
	const char *name_end = file && fgets(line, sizeof(line), file) ? strrchr(line, ')') : NULL;

	return name_end && !strncmp(name_end, ") S", strlen(") S"));
}

/* Bytes that a killed call moved are uncounted, but the kernel can tell how many are unread. */
static enum recount recount(u32 side_number, int fd)
{
	struct duct_side *side = channel_side(board_get(), side_number);
	const struct duct_side *other = channel_side(board_get(), side_number ^ 1);
	u32 other_lock = load_acquire(&other->lock);
	u64 other_position = load_acquire(&other->position);
	const struct task *other_holder = holder_of(side_number ^ 1);
	bool writes = side_number % 2, is_pipe = fcntl(fd, F_GETPIPE_SZ) > 0;
	int unread = 0;

	if ((writes || side->position != other_position) &&
	    ((writes && !is_pipe) || ioctl(fd, FIONREAD, &unread) ||
	     (unread && channels_kind((u16)(side_number / 2 % DUCTS_MAX)) != DUCT_STREAM)))
		return RECOUNT_IMPOSSIBLE;
	/* Only a pipe's reader never sleeps between moving bytes and counting them. */
	if (other_lock % 2 && !(writes && other_holder && !other_holder->tracee.halted))
		return RECOUNT_IMPOSSIBLE;
	if ((other_lock % 2 && (unread || !is_asleep(other_holder))) ||
	    other_lock != load_acquire(&other->lock) ||
	    other_position != load_acquire(&other->position))
		return RECOUNT_LATER;
	side->position = writes ? other_position + (u64)unread : other_position - (u64)unread;
	return RECOUNT_DONE;
}

/* As after a writer's SIGPIPE. Positions no longer matter then. */
static bool has_no_reader(int fd)
{
	struct pollfd end = { .fd = fd };

	return poll(&end, 1, 0) > 0;
}

/* Unlocks a side whose holder has died. False if nobody can tell how far that had got. */
static bool take_back(u32 side_number, int fd)
{
	struct duct_side *side = channel_side(board_get(), side_number);
	u32 seen = load_acquire(&side->lock);
	enum recount outcome = RECOUNT_DONE;

	if (seen % 2 == 0 || holder_of(side_number) || seen != load_acquire(&side->lock))
		return true;
	if (channels_kind((u16)(side_number / 2 % DUCTS_MAX)) != DUCT_FILE &&
	    !(side_number % 2 && has_no_reader(fd)))
		outcome = recount(side_number, fd);
	if (outcome == RECOUNT_DONE)
		shared_replace(&side->lock, seen, seen + 1);
	return outcome != RECOUNT_IMPOSSIBLE;
}

/* Without a descriptor this works only for a reader of an empty channel, but that is the usual
 * case. */
void passage_abandon(struct task *task)
{
	if (task->seat.plan && !task->seat.plan->follower && task->process->group &&
	    group_seats(task) && task->seat.slot->duct_side)
		take_back(task->seat.slot->duct_side, -1);
}

static short events_of(const struct call *call)
{
	return channel_call_writes(call) ? POLLOUT : POLLIN;
}

static struct outlook outlook_of(const struct call *call, int fd)
{
	struct pollfd channel = { fd, events_of(call), 0 };
	bool has_options = call->decoded.row == ROW_preadv2 || call->decoded.row == ROW_pwritev2;
	struct timeval timeout = { 0 };

	getsockopt(fd, SOL_SOCKET, channel_call_writes(call) ? SO_SNDTIMEO : SO_RCVTIMEO, &timeout,
		   &(socklen_t){ sizeof(timeout) });
	return (struct outlook){
		.is_ready = poll(&channel, 1, 0) != 0,
		.may_block = !(fcntl(fd, F_GETFL) & O_NONBLOCK) &&
			     !(channel_message_flags(call) & MSG_DONTWAIT) &&
			     !(has_options && argument(call, 5) & RWF_NOWAIT),
		.timeout = timerisset(&timeout)
				   ? (double)timeout.tv_sec + (double)timeout.tv_usec / 1e6
				   : INFINITY,
	};
}

/* The task makes the call as if it were the program's, so other threads have the turn meanwhile. */
static void wait_in_task(struct task *task, bool for_channel, double seconds)
{
	struct call own = task->call;
	u8 *stage = (u8 *)task->seat.slot->stage;
	u64 at = task->seat.window + WINDOW_KEPT + (u64)(stage - task->seat.kept);
	struct pollfd channel = { (int)argument(&own, 0), events_of(&own), 0 };
	struct timespec timeout = { 0 };

	if (isfinite(seconds)) {
		timeout.tv_sec = (time_t)seconds;
		timeout.tv_nsec = (long)((seconds - (double)timeout.tv_sec) * 1e9);
	}
	memcpy(stage, &channel, sizeof(channel));
	memcpy(stage + sizeof(channel), &timeout, sizeof(timeout));
	task->call = (struct call){ 0 };
	call_begin(
		&task->call, &task->seat, SYS_ppoll,
		(u64[CALL_ARGS]){ at, for_channel, isfinite(seconds) ? at + sizeof(channel) : 0 });
	lead_prepare(&task->call);
	lead_execute(&task->call);
	task->seat.slot->unrecorded = false;
	task->call = own;
}

/* Waits a while for the side. Returns 0, or the result with which the call must end. */
static s64 wait_for_side(struct task *task, struct outlook outlook, double waited)
{
	bool writes = channel_call_writes(&task->call);
	bool would_block = !outlook.is_ready && (!writes || waited >= WRITER_PATIENCE_SECONDS);
	double left = outlook.timeout - waited;

	if (would_block && (!outlook.may_block || left <= 0))
		return -EAGAIN;
	if (task->tracee.signals.deferred && would_block)
		return isfinite(left) ? -EINTR : -ERESTARTSYS;
	if (task->tracee.signals.deferred)
		return -ERESTARTNOINTR;
	if (would_block)
		wait_in_task(task, true,
			     writes && left > WRITER_PATIENCE_SECONDS ? WRITER_PATIENCE_SECONDS
								      : left);
	else
		wait_in_task(task, false,
			     waited < NAP_SECONDS_MAX ? waited + FIRST_NAP_SECONDS
						      : NAP_SECONDS_MAX);
	return 0;
}

/* A holder that job control has stopped would keep the others from the channel for any time. */
static bool can_wait_for(u32 side_number, int fd, bool is_ready)
{
	const struct task *holder = holder_of(side_number);

	return holder ? !(holder->tracee.halted && is_ready) : take_back(side_number, fd);
}

static void give_up_channel(struct task *task)
{
	struct duct_list ducts = { 0 };

	task->call.passage.number = 0;
	channels_gather(&ducts, task->call.file.duct);
	departures_agree(task, &ducts);
}

/* The call has found its side locked. True if it must try again. */
static bool contend(struct task *task, double waited)
{
	struct call *call = &task->call;
	u32 side_number = channel_side_number(call);
	struct duct_side *side = channel_side(board_get(), side_number);
	int fd = task_take_fd(task, argument(call, 0));
	struct outlook outlook = outlook_of(call, fd);
	bool can_wait = can_wait_for(side_number, fd, outlook.is_ready);

	close(fd);
	if (!can_wait) {
		give_up_channel(task);
		return true;
	}
	if (load_acquire(&side->lock) % 2 == 0)
		return true;
	if (channel_call_writes(call) && waited >= WRITER_PATIENCE_SECONDS)
		store_release(&side->is_starved, true);
	call->passage.refusal = wait_for_side(task, outlook, waited);
	return !call->passage.refusal;
}

/* Lets a writer that has waited for long take the side first. That one may have gone since. */
static void give_way(struct task *task, struct duct_side *side)
{
	double start = ev_time();

	while (load_acquire(&side->is_starved) && !task->tracee.dead &&
	       !task->tracee.signals.deferred && ev_time() - start < WRITER_PATIENCE_SECONDS)
		wait_in_task(task, false, GIVING_WAY_SECONDS);
	store_release(&side->is_starved, false);
}

/* Other threads have run, and may have closed the descriptor. */
static void look_again(struct task *task)
{
	task->call.passage.number = 0;
	task->call.file = file_get(&task->call, argument(&task->call, 0));
	descriptor_classify(task);
	task_encode_call(task);
}

static void enter(struct task *task)
{
	struct call *call = &task->call;
	struct duct_side *side = channel_side(board_get(), channel_side_number(call));

	if (load_acquire(&side->is_starved)) {
		give_way(task, side);
		look_again(task);
	}
	double start = ev_time();

	while (call->file.duct && !task->tracee.dead && !channel_enter(call, board_get()) &&
	       contend(task, ev_time() - start))
		look_again(task);
	if (ev_time() - start >= WRITER_PATIENCE_SECONDS)
		store_release(&side->is_starved, false);
}

static void find_offset(struct task *task)
{
	struct call *call = &task->call;
	AUTO_CLOSE int fd = task_take_fd(task, argument(call, 0));
	bool appends = fcntl(fd, F_GETFL) & O_APPEND ||
		       (call->decoded.row == ROW_pwritev2 && argument(call, 5) & RWF_APPEND);
	struct stat status;

	if (appends && channel_call_writes(call) && !fstat(fd, &status))
		call->passage.place.position = (u64)status.st_size;
	else if (!channel_call_has_offset(call))
		call->passage.place.position = (u64)lseek(fd, 0, SEEK_CUR);
	/* The engine follows the offset only through the calls that have a hook. */
	if (call->row->hook == HOOK_NONE && call->file.sole_at) {
		call->file.sole_at = 0;
		file_set(call, argument(call, 0), &call->file);
	}
}

/* A follower must be done with a channel that has ended before it hears of its ducts' next one. */
static void reuse_ducts(struct task *task)
{
	struct duct_list ended = { 0 };

	if (channels_collect(&ended)) {
		barrier_await(barrier_raise(task, NULL), INFINITY);
		channels_release(&ended);
	}
	free(ended.each);
}

void passage_begin(struct task *task)
{
	struct call *call = &task->call;

	if (call->row->hook == HOOK_PAIR || call->row->hook == HOOK_OPEN)
		reuse_ducts(task);
	if (departures_announce(task) && call_needs_file(call))
		look_again(task);
	if (!call->file.duct || !(channel_call_writes(call) || channel_call_reads(call)))
		return;
	enter(task);
	if (!call->passage.number)
		return;
	call->passage.keeps_lock = call->decoded.row == ROW_sendmmsg;
	if (channels_kind(call->passage.number) == DUCT_FILE)
		find_offset(task);
}

void passage_end(struct task *task)
{
	struct call *call = &task->call;

	/* What a killed task's call did is unknown, so its side is left for take_back(). */
	if (task->tracee.dead)
		return;
	channel_unlock(call);
	if (call->row->hook == HOOK_PAIR && !call->result)
		channels_add_pair(task);
	if (call->passage.number)
		board_note_use(task);
}

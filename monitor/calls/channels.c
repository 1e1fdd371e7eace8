/*
 * The monitor holds no channel open, and sees few of the calls that close one. So it has the kernel
 * tell which still exist: an epoll instance forgets a pipe or a socket when that is closed for the
 * last time, even in flight, and inotify reports a file that has gone.
 */
#include "monitor/calls/channels.h"

#include <fcntl.h>
#include <search.h>
#include <sys/epoll.h>
#include <sys/inotify.h>
#include <sys/socket.h>

#include "base/cleanup.h"
#include "base/order.h"
#include "monitor/calls/internal.h"
#include "monitor/tasks/board.h"

#define CHANNELS_MAX (DUCTS_MAX / 2)

/* Looking for ended channels costs a round trip, so at least this many are made in between. */
#define COLLECT_AFTER_MIN 64

enum channel_state {
	CHANNEL_FREE,
	CHANNEL_INNER,
	CHANNEL_DEPARTED,
	CHANNEL_ENDED,
};

struct channel_end {
	u64 device, inode;
	u64 cookie; /* A socket's, since a busy server's sockets use up all inode numbers. */
	u16 duct;   /* 0 if the end is not in the tree. */
};

static struct own_channel {
	struct channel_end ends[2];
	u64 born;
	struct duct_list carried;
	int watch; /* A file's. */
	u8 state, kind;
	bool is_alive;
} channels[CHANNELS_MAX];

static struct {
	void *ends;
	int pairs, files; /* The epoll instance and the inotify instance. */
	unsigned inner, used, first_free, until_collection;
} list = { .pairs = -1, .files = -1, .first_free = 1, .until_collection = COLLECT_AFTER_MIN };

static int compare_ends(const void *a, const void *b)
{
	const struct channel_end *left = a, *right = b;

	if (left->inode != right->inode)
		return left->inode < right->inode ? -1 : 1;
	return left->device < right->device ? -1 : left->device > right->device;
}

static struct channel_end *find_end(const struct stat *status)
{
	struct channel_end key = { .device = status->st_dev, .inode = status->st_ino };
	struct channel_end **found = tfind(&key, &list.ends, compare_ends);

	return found ? *found : NULL;
}

static void forget_end(struct channel_end *end)
{
	if (end && end->duct) {
		tdelete(end, &list.ends, compare_ends);
		end->duct = 0;
	}
}

static void set_state(struct own_channel *channel, enum channel_state state)
{
	list.inner += state == CHANNEL_INNER;
	list.inner -= channel->state == CHANNEL_INNER;
	channel->state = (u8)state;
	if (state != CHANNEL_ENDED)
		return;
	forget_end(&channel->ends[0]);
	forget_end(&channel->ends[1]);
	free(channel->carried.each);
	channel->carried = (struct duct_list){ 0 };
	channel->watch = 0;
}

static u16 first_duct(const struct own_channel *channel)
{
	return (u16)(2 * (channel - channels));
}

/* Tickets go on from the ducts' last use, and so followers need not be told of a new channel. */
static void reset_ducts(struct own_channel *channel)
{
	union duct *ducts = board_get() + first_duct(channel);

	channel->born = larger(ducts[0].leaders.drawn, ducts[1].leaders.drawn) + 1;
	for (unsigned i = 0; i < 2; i++)
		ducts[i].leaders = (struct leaders_duct){ .born = channel->born,
							  .drawn = channel->born,
							  .kind = channel->kind };
}

static struct own_channel *new_channel(enum duct_kind kind)
{
	list.until_collection -= list.until_collection > 0;
	while (list.first_free < CHANNELS_MAX && channels[list.first_free].state != CHANNEL_FREE)
		list.first_free++;
	if (list.first_free == CHANNELS_MAX) {
		notice("the run has %u channels of its own, so what is written to further ones is "
		       "compared as output",
		       CHANNELS_MAX - 1);
		return NULL;
	}
	struct own_channel *channel = &channels[list.first_free];

	list.used = (unsigned)larger(list.used, list.first_free + 1);
	channel->kind = (u8)kind;
	set_state(channel, CHANNEL_INNER);
	reset_ducts(channel);
	return channel;
}

static u64 cookie_of(int socket)
{
	u64 cookie = 0;

	getsockopt(socket, SOL_SOCKET, SO_COOKIE, &cookie, &(socklen_t){ sizeof(cookie) });
	return cookie;
}

static void add_end(struct own_channel *channel, unsigned index, const struct stat *status,
		    u64 cookie)
{
	struct channel_end *end = &channel->ends[index];

	forget_end(find_end(status));
	*end = (struct channel_end){ status->st_dev, status->st_ino, cookie,
				     (u16)(first_duct(channel) + index) };
	must(tsearch(end, &list.ends, compare_ends));
}

static bool watch_end(int fd, u16 duct)
{
	struct epoll_event nothing = { .events = EPOLLONESHOT, .data.u64 = duct / 2U };

	if (list.pairs < 0)
		list.pairs = epoll_create1(EPOLL_CLOEXEC);
	return !epoll_ctl(list.pairs, EPOLL_CTL_ADD, fd, &nothing);
}

/* The numbers come from the variant's memory, so the kernel must confirm that they are a pair. */
static bool is_pair(const struct task *task, const int ends[2], struct stat status[2])
{
	if (fstat(ends[0], &status[0]) || fstat(ends[1], &status[1]))
		return false;
	if (task->call.decoded.row == ROW_pipe2)
		return S_ISFIFO(status[0].st_mode) && status[0].st_ino == status[1].st_ino &&
		       !(argument(&task->call, 1) & O_DIRECT);
	for (unsigned i = 0; i < 2; i++) {
		struct ucred maker = { 0 };

		getsockopt(ends[i], SOL_SOCKET, SO_PEERCRED, &maker, &(socklen_t){ sizeof(maker) });
		if (maker.pid != task->process->pid)
			return false;
	}
	return true;
}

void channels_add_pair(struct task *task)
{
	const struct call *call = &task->call;
	bool is_pipe = call->decoded.row == ROW_pipe2;
	bool is_stream = is_pipe || (argument(call, 1) & ~(u32)(SOCK_CLOEXEC | SOCK_NONBLOCK) &
				     UINT32_MAX) == SOCK_STREAM;
	struct stat status[2];
	s32 fds[2];

	if (task->seat.plan->relaxed ||
	    !task_read(task, fds, argument(call, is_pipe ? 0 : 3), sizeof(fds)))
		return;
	AUTO_CLOSE int first = task_take_fd(task, (u64)fds[0]);
	AUTO_CLOSE int second = task_take_fd(task, (u64)fds[1]);
	struct own_channel *channel = is_pair(task, (int[]){ first, second }, status)
					      ? new_channel(is_stream ? DUCT_STREAM : DUCT_MESSAGES)
					      : NULL;

	if (!channel)
		return;
	add_end(channel, 0, &status[0], cookie_of(first));
	if (!is_pipe)
		add_end(channel, 1, &status[1], cookie_of(second));
	if (!watch_end(first, first_duct(channel)) || !watch_end(second, first_duct(channel)))
		set_state(channel, CHANNEL_ENDED);
}

void channels_note_reopened(const struct task *task, u64 fd, u16 duct)
{
	AUTO_CLOSE int copy = task_take_fd(task, fd);

	watch_end(copy, duct);
}

/* A file system soon gives a deleted file's number to another, so this comes before each search. */
static void forget_deleted_files(void)
{
	struct inotify_event event;

	while (read(list.files, &event, sizeof(event)) == sizeof(event))
		for (unsigned i = 1; i < list.used; i++)
			if (channels[i].watch == event.wd)
				set_state(&channels[i], CHANNEL_ENDED);
}

void channels_add_file(struct task *task, u64 fd, const struct stat *status)
{
	AUTO_FREE char *link = text_format("/proc/%d/fd/%d", task->tracee.tid, (int)fd);

	if (list.files < 0)
		list.files = inotify_init1(IN_CLOEXEC | IN_NONBLOCK);
	forget_deleted_files();
	if (task->seat.plan->relaxed || find_end(status))
		return;
	/* Nothing is ever created in a file, so the only event is the end of the watch. */
	int watch = inotify_add_watch(list.files, link, IN_CREATE);
	struct own_channel *channel = watch > 0 ? new_channel(DUCT_FILE) : NULL;

	if (!channel) {
		inotify_rm_watch(list.files, watch);
		return;
	}
	channel->watch = watch;
	add_end(channel, 0, status, 0);
}

static u16 duct_if_inner(const struct channel_end *end)
{
	return end && channels[end->duct / 2].state == CHANNEL_INNER ? end->duct : 0;
}

u16 channels_find_file(const struct stat *status)
{
	if (!S_ISREG(status->st_mode) || !find_end(status))
		return 0;
	forget_deleted_files();
	return duct_if_inner(find_end(status));
}

u16 channels_find(const struct task *task, u64 fd, const struct stat *status)
{
	if (S_ISREG(status->st_mode))
		return channels_find_file(status);
	const struct channel_end *end = find_end(status);
	u16 duct = duct_if_inner(end);

	if (!duct || !S_ISSOCK(status->st_mode))
		return duct;
	AUTO_CLOSE int copy = task_take_fd(task, fd);

	return cookie_of(copy) == end->cookie ? duct : 0;
}

bool channels_exist(void)
{
	return list.inner;
}

enum duct_kind channels_kind(u16 duct)
{
	return channels[duct / 2].kind;
}

static struct own_channel *still_there(const struct listed_duct *duct, enum channel_state state)
{
	struct own_channel *channel = &channels[duct->number / 2];

	return channel->born == duct->born && channel->state == state ? channel : NULL;
}

static void append(struct duct_list *ducts, u16 duct)
{
	ducts->each = must(reallocarray(ducts->each, ducts->count + 1, sizeof(*ducts->each)));
	ducts->each[ducts->count++] = (struct listed_duct){ duct, channels[duct / 2].born };
}

void channels_note_carried(u16 carrier, u16 duct)
{
	struct duct_list *carried = &channels[carrier / 2].carried;
	size_t kept = 0;

	for (size_t i = 0; i < carried->count; i++)
		if (still_there(&carried->each[i], CHANNEL_INNER) &&
		    carried->each[i].number != duct)
			carried->each[kept++] = carried->each[i];
	carried->count = kept;
	append(carried, duct);
}

static void append_channel(struct duct_list *ducts, const struct own_channel *channel)
{
	for (size_t i = 0; i < ducts->count; i++)
		if (ducts->each[i].number == first_duct(channel))
			return;
	append(ducts, first_duct(channel));
	append(ducts, first_duct(channel) + 1);
}

static void append_carried(struct duct_list *ducts, const struct own_channel *carrier)
{
	for (size_t i = 0; i < carrier->carried.count; i++) {
		const struct own_channel *channel =
			still_there(&carrier->carried.each[i], CHANNEL_INNER);

		if (channel)
			append_channel(ducts, channel);
	}
}

void channels_gather(struct duct_list *ducts, u16 duct)
{
	size_t next = ducts->count;

	for (append_channel(ducts, &channels[duct / 2]); next < ducts->count; next += 2)
		append_carried(ducts, &channels[ducts->each[next].number / 2]);
}

struct duct_list channels_depart(const struct duct_list *ducts)
{
	struct duct_list carried = { 0 };
	struct own_channel *channel;

	for (size_t i = 0; i < ducts->count; i++) {
		if ((channel = still_there(&ducts->each[i], CHANNEL_INNER)))
			set_state(channel, CHANNEL_DEPARTED);
		if (still_there(&ducts->each[i], CHANNEL_DEPARTED))
			store_release(&board_get()[ducts->each[i].number].leaders.has_departed,
				      true);
	}
	for (size_t i = 0; i < ducts->count; i++)
		if ((channel = still_there(&ducts->each[i], CHANNEL_DEPARTED)))
			append_carried(&carried, channel);
	return carried;
}

static void forget_closed_pairs(void)
{
	AUTO_FREE char *path = text_format("/proc/self/fdinfo/%d", list.pairs);
	AUTO_FCLOSE FILE *watched = fopen(path, "re");
	char line[256], *data;

	if (!watched)
		return;
	while (fgets(line, sizeof(line), watched))
		if ((data = strstr(line, "data:")))
			channels[strtoul(data + strlen("data:"), NULL, 16) % CHANNELS_MAX]
				.is_alive = true;
	for (struct own_channel *channel = channels; channel < channels + list.used; channel++) {
		if (channel->state != CHANNEL_FREE && channel->kind != DUCT_FILE &&
		    !channel->is_alive && !ferror(watched))
			set_state(channel, CHANNEL_ENDED);
		channel->is_alive = false;
	}
}

bool channels_collect(struct duct_list *ended)
{
	unsigned alive = 0;

	if (list.until_collection)
		return false;
	forget_closed_pairs();
	forget_deleted_files();
	for (unsigned i = 1; i < list.used; i++) {
		if (channels[i].state == CHANNEL_ENDED)
			append(ended, first_duct(&channels[i]));
		else
			alive += channels[i].state != CHANNEL_FREE;
	}
	list.until_collection =
		(unsigned)larger(smaller(alive, (CHANNELS_MAX - alive) / 2), COLLECT_AFTER_MIN);
	return ended->count;
}

void channels_release(const struct duct_list *ended)
{
	for (size_t i = 0; i < ended->count; i++)
		if (still_there(&ended->each[i], CHANNEL_ENDED))
			set_state(&channels[ended->each[i].number / 2], CHANNEL_FREE);
	list.first_free = 1;
}
